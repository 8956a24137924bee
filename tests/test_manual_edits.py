"""The diffs in "Your project" apply, do what they say, and compile."""

import shutil
import subprocess
import types

import numpy as np
import pytest
import torch

import ddpg
import double_dqn
import dqn
import nstep_dqn
from docs.source import manual_blocks, manual_edit
from helpers import DQNS, GradientSpy, batch_of, constant, each, edited, same_weights, tiny, trained
from test_compile import assert_compiled_equals_eager


def patched(script, heading, *more, path="mine.py"):
    return edited(script, *manual_edit(heading), *more, path=path)


def test_your_own_network_with_batch_norm():
    mine = patched(dqn, "Your network")
    agent, _ = trained(mine, tiny(mine, target_network_frequency=100))
    assert agent.q.network[1].running_mean.any() and agent.q.network[1].num_batches_tracked == agent.updates
    assert same_weights(agent.q.state_dict(), agent.q_target.state_dict())


def test_td3s_target_is_the_lower_value_at_a_noisy_action():
    td3, batch = patched(ddpg, "TD3"), batch_of(ddpg, reward=[0] * 20_000)
    torch.manual_seed(0)
    y = td3.td_target(batch, torch.zeros_like, lambda _, a: a[:, 0] + 1, lambda _, a: a[:, 0], 1)
    assert (y.mean().item(), y.std().item(), y.max().item()) == pytest.approx((0, 0.2, 0.5), abs=0.005)


def test_td3_acts_uniformly_until_learning_starts():
    td3 = patched(ddpg, "TD3")
    args = tiny(td3, total_timesteps=1001, learning_starts=1000, buffer_size=2000, exploration_noise=0)
    batch = trained(td3, args)[0].buffer.batch(np.arange(1001))
    actions = batch.action[:, 0].numpy()
    assert np.quantile(actions[:1000], [0, 0.25, 0.5, 0.75, 1]) == pytest.approx([-1, -0.5, 0, 0.5, 1], abs=0.1)
    untrained = td3.Agent(args, td3.make_env(args))
    assert actions[1000] == untrained.act(batch.obs[1000].numpy())[0]


def test_td3_trains_both_critics_twice_as_often_as_the_actor():
    agent, _ = trained(td3 := patched(ddpg, "TD3"), tiny(td3))
    steps = [
        [int(state["step"]) for state in adam.state.values()]
        for adam in (agent.critic_optimizer, agent.actor_optimizer)
    ]
    assert steps == [[250] * 8, [125] * 4]
    fresh = td3.Agent(tiny(td3), td3.make_env(tiny(td3)))
    assert not torch.equal(agent.twin_target.network[0].weight, fresh.twin_target.network[0].weight)


@each([dqn, double_dqn, nstep_dqn])
def test_dueling_huber_and_clipping_by_hand(script):
    mine = patched(script, "A dueling head")
    assert mine.Dueling()(torch.tensor([[10.0, 1, 3]])).tolist() == [[9, 11]]
    q = constant(mine, 0)
    stats = mine.update(batch_of(mine, obs=[[100]], reward=[5], terminated=[1]), q, q, spy := GradientSpy(q), 0.5)
    assert stats["loss"] == 5 - 0.5 and spy.grads[0].item() == pytest.approx(-10, abs=0.01)  # −100 before clipping


def test_masks_hold_in_acting_and_in_the_target():
    mine = patched(dqn, "Action masks")
    agent, _ = trained(mine, tiny(mine, env_id="Taxi-v4", end_e=0.3))
    batch = agent.buffer.batch(np.arange(300))
    assert batch.obs[:, -6:].gather(1, batch.action[:, None]).all() and not batch.obs[:, -6:].all()
    agent.q_target.network = layer = torch.nn.Linear(506, 6)
    layer.weight.data[:], layer.bias.data[:] = 0, torch.arange(6.0) / agent.units.reward_size
    highest_allowed = (batch.next_obs[:, -6:] * torch.arange(6)).amax(dim=1)
    expected = batch.reward + (1 - batch.terminated) * highest_allowed
    torch.testing.assert_close(mine.td_target(batch, agent.q_target, 1), expected)


@pytest.mark.parametrize(
    ("script", "heading", "more", "env_id"),
    [
        (ddpg, "TD3", ["torch.randn_like(batch.action)", "torch.ones_like(batch.action)"], "Pendulum-v1"),
        (dqn, "A dueling head", [], "CartPole-v1"),
        (dqn, "Action masks", [], "Taxi-v4"),
    ],
    ids=["TD3", "dueling", "masks"],
)
def test_compiled_they_give_the_same_weights(script, heading, more, env_id, capsys):
    """Compiled code draws other random numbers, so TD3's noise is held still."""
    assert_compiled_equals_eager(lambda path: patched(script, heading, *more, path=path), env_id=env_id)
    assert "--compile" not in capsys.readouterr().err


def test_compiled_td3_with_its_noise_learns_the_cue(capsys):
    td3 = patched(ddpg, "TD3")
    args = td3.Args(env_id="Cue-v0", env_kwargs={"continuous": True}, total_timesteps=4000, compile=True)
    assert td3.train(args)["eval_return_mean"] > 9 and "--compile" not in capsys.readouterr().err


def test_combining_three_variants():
    for script in DQNS:
        shutil.copy(script.__file__, ".")
    subprocess.run(manual_blocks("Combining variants", "sh")[0], shell=True, check=True)
    merged = types.SimpleNamespace(__file__="combined.py")
    combined = patched(merged, "Combining variants")
    batch = batch_of(combined, reward=[1], steps=[2])
    assert combined.td_target(batch, constant(dqn, 1, 5), constant(dqn, 10, 2), 0.5).item() == 1 + 0.25 * 2
    settings = dict(env_id="Corridor-v0", gamma=0.5, total_timesteps=1000, learning_rate=0.02, hidden_sizes=(32,))
    agent, _ = trained(combined, tiny(combined, train_frequency=1, **settings))
    assert agent.buffer.batch(np.arange(4)).reward.tolist() == [3, 6, 8, 8]
    assert agent.buffer.largest > 1 and agent.buffer.priority[:1000].all()
    assert [agent.value(state) for state in np.eye(5, dtype=np.float32)[:4]] == pytest.approx([4, 6, 8, 8], abs=0.3)
    assert_compiled_equals_eager(lambda path: patched(merged, "Combining variants", path=path))
