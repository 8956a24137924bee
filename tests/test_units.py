"""Learning does not depend on the units of the observations and the rewards."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from pytest import approx

import ddpg
import dqn
import toy_envs
from helpers import SCRIPTS, batch_of, continuous, each, tiny, toy, trained


def run_in_units(script, make, factors, reward_factor, **changes):
    """The actions that the environment received, and the rows, with each feature and the reward multiplied."""
    env, actions = make(), []
    space = Box(-np.inf, np.inf, env.observation_space.shape)
    env = gym.wrappers.TransformObservation(env, lambda obs: obs * np.float32(factors[: len(obs)]), space)
    env = gym.wrappers.TransformReward(env, lambda reward: reward * reward_factor)
    env = gym.wrappers.TransformAction(env, lambda action: actions.append(action) or action, env.action_space)
    args = tiny(script, total_timesteps=400, max_episode_steps=25, **changes)
    env = script.Adapter(args, env)
    rows = list(script.episodes(args, env, script.Agent(args, env)))
    return np.ravel(actions).tolist(), rows


@each(SCRIPTS)
@pytest.mark.parametrize("task", ["classic", "awkward"])
@pytest.mark.parametrize("reward_factor", [2.0**-20, 2.0**14])
def test_scaling_by_powers_of_two_changes_no_choice(script, task, reward_factor):
    def make():
        return gym.make(script.Args.env_id) if task == "classic" else toy_envs.Awkward(continuous(script))

    actions, rows = run_in_units(script, make, [1] * 4, 1)
    scaled_actions, scaled_rows = run_in_units(script, make, 2.0 ** np.array([12, -17, 3, -9]), reward_factor)
    assert scaled_actions == actions
    for column, power in [("episode_return", 1), ("mean_q", 1), ("loss", 2)]:  # logged in the environment's units
        assert scaled_rows[-1][column] == rows[-1][column] * reward_factor**power


@each([dqn, ddpg])
def test_without_normalize_units_matter_and_the_network_is_bare(script):
    def make():
        return gym.make(script.Args.env_id)

    runs = [run_in_units(script, make, [factor] * 4, 1, normalize=False)[0] for factor in (1, 1024)]
    assert runs[0] != runs[1]
    agent, _ = trained(script, tiny(script, normalize=False))
    obs = 100 * agent.buffer.batch(np.arange(9)).obs
    if script is ddpg:
        assert torch.equal(agent.actor(obs), agent.actor.network(obs).tanh())
    else:
        assert torch.equal(agent.q(obs), agent.q.network(obs))


def test_the_running_averages_by_hand():
    units = dqn.Units(2, enabled=True)
    units.observe(batch_of(dqn, obs=[[0, 7], [4, 7]], reward=[0, 0]))
    assert (units.mean.tolist(), units.variance.tolist(), units.reward_size) == ([2, 7], [4, 0], 1)
    units.observe(batch_of(dqn, obs=[[2, 7], [10, 7]], reward=[-1, 7]))  # about the new mean, 4: (4 + 36) / 2 = 20
    assert (units.mean.tolist(), units.variance.tolist(), units.reward_size) == ([4, 7], [12, 0], 5)
    units.observe(batch_of(dqn, obs=[[4, 7], [4, 7]], reward=[1, 1]))
    assert (units.variance.tolist(), units.reward_size) == (approx([8, 0]), 3)
    standard = units.standardize(torch.tensor([[4 + 8**0.5, 7], [-1000, 8]]))
    assert standard.flatten().tolist() == approx([1, 0, -5, 5])  # a constant is 0, and what lies far out is clipped


def test_the_rewards_size_settles_while_the_observations_statistics_go_on():
    units = dqn.Units(1, enabled=True)
    for reward in [0] * 500 + [2] * 999 + [1002] + [10**6] * 500:
        units.observe(batch_of(dqn, obs=[[reward > 2000]], reward=[reward]))
    assert (units.reward_size.item(), units.mean.item()) == approx((3, 0.25), rel=1e-4)


@each([dqn, ddpg])
def test_the_targets_have_the_same_statistics(script):
    agent, _ = trained(script, tiny(script, total_timesteps=55, train_frequency=1))
    targets = [agent.actor_target, agent.critic_target] if script is ddpg else [agent.q_target]
    assert agent.units.mean.any() and all(torch.equal(net.units.mean, agent.units.mean) for net in targets)


@each([dqn, ddpg])
@pytest.mark.parametrize("show", [lambda x: [300 + 10 * x, 0], lambda x: [x, 10_000]], ids=["shifted", "constant"])
def test_the_cue_is_learned_in_any_units(script, show):
    settings = dict(observation_space=Box(-np.inf, np.inf, (2,)), show=lambda x: np.float32(show(x)))
    kwargs = toy(script, "Cue-v0", settings).env_kwargs
    # The episode's end cannot be seen coming, so a long horizon would only add noise to the targets.
    args = script.Args(env_id="Cue-v0", env_kwargs=kwargs, total_timesteps=3000, gamma=0.5)
    assert script.train(args)["eval_return_mean"] > 9.3
