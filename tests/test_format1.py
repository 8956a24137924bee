"""Run folders of format 1 open whole. The fixtures were stopped near step 200 of 300, and must never be rewritten."""

import json
import shutil
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch
from pytest import approx

import ddpg
import dqn
import per_dqn
from helpers import ROOT, SCRIPTS, each, rows, same_weights, snapshot, weights
from plainrl import Refusal, checkpoint, format1
from plainrl.launch import launch
from plainrl.play import play, score
from plainrl.results import Run
from plainrl.run import run
from plainrl.saved import opened
from test_resume import FLAGS, plain, stop_at

FIXTURES = ROOT / "tests/fixtures/format-1"
# The fixtures' command. It leaves out --gamma and others, whose defaults have changed since.
BEGAN = [*FLAGS, "--hidden-sizes", "4"]


def old_script(name="mine.py"):
    return shutil.copy(ROOT / "tests/fixtures/format-1-script/dqn.py.txt", name)


@each(SCRIPTS)
def test_play_gives_the_last_evaluation_and_changes_nothing(script):
    folder = FIXTURES / script.__name__
    before, last, result = snapshot(folder), rows(folder)[-1], score(folder, 1)
    for column in ("eval_return_mean", "start_value", "start_return"):
        assert result[column] == approx(float(last[column]), rel=1e-5)
    assert snapshot(folder) == before
    with pytest.raises(Refusal, match="no best.pt"):
        play(folder, best=True)


@each(SCRIPTS)
def test_the_network_equals_a_naive_one_on_the_old_weights(script):
    old = {name.removeprefix("actor."): value.numpy() for name, value in weights(FIXTURES / script.__name__).items()}
    obs = np.random.default_rng(0).normal(0, 4, (20, len(old["weights.0"]))).astype(np.float32)
    x = obs @ old["weights.0"] + old["biases.0"]
    if script is not ddpg:
        x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
    x = x.clip(0) @ old["weights.1"] + old["biases.1"]
    with opened(FIXTURES / script.__name__, False, None, None) as (_, _, _, agent):
        new = (agent.actor if script is ddpg else agent.q)(torch.from_numpy(obs)).detach()
    np.testing.assert_allclose(new, np.tanh(x) if script is ddpg else x, atol=1e-5)


@each(SCRIPTS)
def test_the_first_command_resumes_it_along_the_same_path(script, capsys):
    """The rows that the old run wrote after its checkpoint come again only if the moments and the buffer came along."""
    shutil.copytree(FIXTURES / script.__name__, "run")
    old, settings = rows("run"), json.loads(Path("run/config.json").read_text())["args"]
    off = ["normalize", "vary_noise"] if script is ddpg else ["normalize"]
    stop_at(250, [script.__file__, *BEGAN], frequency=1)
    step = int(capsys.readouterr().out.split()[3])
    run([script.__file__, *BEGAN, "--run-dir", "run"])  # this time from format 2
    assert 50 < step <= int(old[-1]["timestep"]) - 8  # so at least two updates come again
    if script is per_dqn:  # its old tree turned random numbers into other indices, so the paths part at the checkpoint
        old = [row for row in old if int(row["timestep"]) <= step]
    for new_row, old_row in zip(rows("run"), old, strict=False):
        assert {k: float(v) for k, v in new_row.items() if v} == approx(
            {k: float(v) for k, v in old_row.items() if v}, rel=1e-4
        )
    assert json.loads(Path("run/config.json").read_text())["args"] == settings | dict.fromkeys(off, False)
    assert Path("run/script.py").read_bytes() == Path(script.__file__).read_bytes()
    assert score(Path("run"), 1)["eval_returns"] == json.loads(Path("run/result.json").read_text())["eval_returns"]
    if script is per_dqn:
        return
    words = [f"--{key}={settings[key]}" for key in settings if isinstance(settings[key], float) or "freq" in key]
    plain(script.__file__, *BEGAN, *words, *(f"--no-{key}" for key in off + ["layer_norm"] * (script is ddpg)))
    torch.testing.assert_close(weights("run"), weights("plain"), atol=1e-3, rtol=0)


def test_the_moments_and_the_priorities_by_value():
    saved = checkpoint.read(FIXTURES / "per_dqn/checkpoint.pt")
    old, args = saved["state"]["agent"][1], per_dqn.Args(**saved["args"], normalize=False)
    format1.restore(agent := per_dqn.Agent(args, per_dqn.make_env(args)), saved["state"])
    for key, name in [("exp_avg", "means"), ("exp_avg_sq", "squares")]:
        w0, w1, b0, b1 = (tensor for _, (tensor, _) in old["optimizer"][1][name][1][0])
        moments = [state[key] for state in agent.optimizer.state.values()]
        assert all(map(torch.equal, moments, [w0.T, b0, w1.T, b1], strict=True))
    leaves = old["priorities"][1]["tree"][1]["levels"][1][0][0][1][2].numpy().view(float)
    assert np.mean(np.isclose(agent.buffer.priority**0.6, leaves)) > 0.95  # all but the few that were not yet entered


@each(SCRIPTS)
def test_plot_reads_the_same_curves(script):
    read, old = Run.read(FIXTURES / script.__name__), rows(FIXTURES / script.__name__)
    assert read.curve("episode_return")[1].tolist() == [float(row["episode_return"]) for row in old]
    assert read.curve("eval_return_mean")[1].tolist() == [float(old[-1]["eval_return_mean"])]


@each([dqn, ddpg])
def test_the_changelogs_step_for_an_old_model(script):
    shutil.copytree(FIXTURES / script.__name__, ".", dirs_exist_ok=True)
    step = textwrap.dedent((ROOT / "CHANGELOG.md").read_text().split("```python\n")[1].split("  ```")[0])
    exec(step, names := dict(dqn=script, torch=torch, config=json.loads(Path("config.json").read_text())))
    obs, _ = script.make_env(names["args"]).reset(seed=0)
    assert names["agent"].value(obs) == approx(float(rows(".")[-1]["start_value"]), rel=1e-5)


def test_a_flag_that_differs_is_refused_before_anything_is_migrated():
    shutil.copytree(FIXTURES / "dqn", "run")
    for flag in (["--gamma", "0.5"], ["--normalize"]):
        with pytest.raises(Refusal, match=flag[0]):
            run(["dqn.py", *BEGAN, *flag, "--run-dir", "run"])
    assert snapshot("run") == snapshot(FIXTURES / "dqn")


def test_a_users_old_copy_resumes_bit_for_bit():
    stop_at(200, [old_script(), *FLAGS])
    torch.save(torch.load("run/checkpoint.pt", weights_only=True) | {"format": 1}, "run/checkpoint.pt")
    Path("run/script.py").unlink()
    run(["mine.py", *FLAGS, "--run-dir", "run"])
    plain("mine.py", *FLAGS)
    assert same_weights(weights("run"), weights("plain")) and rows("run") == rows("plain")
    assert score(Path("run"), 1) == score(Path("plain"), 1)


def test_a_users_old_copy_resumes_the_fixture_unmigrated():
    shutil.copytree(FIXTURES / "dqn", "run")
    run([old_script("dqn.py"), *BEGAN, "--run-dir", "run"])
    assert "weights.0" in weights("run") and Path("run/script.py").read_bytes() == Path("dqn.py").read_bytes()


def test_an_environment_is_built_as_it_was_then():
    flags = ["--env-id", "toy_envs:Endless", "--env-kwargs", "size", "3,4", "answer", "no"]
    plain(old_script(), *FLAGS, *flags, "--max-episode-steps", "None")
    with opened(Path("plain"), False, dqn.__file__, None) as (_, args, env, agent):
        assert (env.unwrapped.size, env.unwrapped.answer) == ((3, 4), "no")
        assert dqn.evaluate(args, env, agent)["eval_returns"] == [1000]


def test_launch_finds_a_grid_of_format_1():
    shutil.copytree(FIXTURES / "ddpg", folder := Path("runs/ddpg_Pendulum-v1_2691db_seed1"))
    launch(("ddpg.py", *BEGAN), seeds=(1,))
    assert list(Path("runs").glob("*seed*")) == [folder] and (folder / "result.json").exists()
