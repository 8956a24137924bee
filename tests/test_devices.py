"""--device, on a GPU where there is one, and on the meta device everywhere."""

import numpy as np
import pytest
import torch

import atari
import ddpg
import per_dqn
from helpers import SCRIPTS, each, edited, tiny, trained, weights
from plainrl import compiled
from plainrl.run import run
from test_resume import FLAGS, stop_at


@each(SCRIPTS)
def test_the_update_stays_on_the_device_and_never_reads_a_value_back(script, monkeypatch):
    """The meta device has no values, so .item() fails there, and so does mixing in a CPU tensor."""
    monkeypatch.setattr(torch.optim, "Adam", lambda parameters, lr, fused: torch.optim.SGD(parameters, lr))
    args = tiny(script, device="meta")
    agent = script.Agent(args, script.make_env(args))
    batch = agent.buffer.batch(np.arange(8))
    if script is ddpg:
        stats = ddpg.update(batch, agent, 0.9, 0.1)
    else:
        importance = [torch.ones(8, device="meta")] if script is per_dqn else []
        stats = script.update(batch, *importance, agent.q, agent.q_target, agent.optimizer, 0.9)
    assert {tensor.device.type for tensor in [*batch, *stats.values(), *agent.model.state_dict().values()]} == {"meta"}


@pytest.mark.gpu
@each(SCRIPTS)
@pytest.mark.parametrize("compile", [False, True])
def test_a_gpu_gives_the_cpus_weights_to_rounding(script, compile, monkeypatch, capsys):
    graphs, capture = [], compiled.as_cuda_graph
    monkeypatch.setattr(compiled, "as_cuda_graph", lambda *given: graphs.append(given) or capture(*given))
    settings = dict(total_timesteps=80, train_frequency=1)
    cpu, _ = trained(script, tiny(script, **settings))
    script.train(tiny(script, device="cuda", compile=compile, run_dir="run", **settings))
    assert len(graphs) == 2 * compile and "--compile" not in capsys.readouterr().err
    torch.testing.assert_close(weights("run"), dict(cpu.model.state_dict()), atol=1e-3, rtol=1e-3)


@pytest.mark.gpu
def test_a_compiled_run_with_noise_resumes_on_a_gpu():
    edited(ddpg, "F.mse_loss(value, y)", "F.mse_loss(value, y + torch.randn_like(y))")
    command = ["mine.py", *FLAGS, "--device", "cuda", "--compile"]
    stop_at(200, command)
    for folder in ("run", "whole"):
        run([*command, "--run-dir", folder])
    torch.testing.assert_close(weights("run"), weights("whole"))


@pytest.mark.gpu
@pytest.mark.parametrize("compile", [False, True])
def test_atari_on_a_gpu(compile):
    settings = dict(total_timesteps=200, learning_starts=100, buffer_size=200, max_episode_steps=50, eval_episodes=1)
    assert atari.train(atari.Args(algorithm="per_dqn", device="cuda", compile=compile, **settings))["updates"] == 25
