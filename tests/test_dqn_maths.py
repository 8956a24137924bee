"""The four DQNs' equations, on numbers worked by hand."""

import copy

import numpy as np
import pytest
import torch
from pytest import approx

import double_dqn
import dqn
import nstep_dqn
import per_dqn
from helpers import DQNS, GradientSpy, batch_of, constant, each, linear, random_q, same_weights, tiny, trained


def target(script, batch, q, q_target, gamma):
    networks = (q, q_target) if script is double_dqn else (q_target,)
    return script.td_target(batch, *networks, gamma)


def update(script, batch, *rest):
    return script.update(batch, *([torch.ones(len(batch.obs))] if script is per_dqn else []), *rest)


@each(DQNS)
def test_target_bootstraps_unless_terminated(script):
    """[DQN-target]  y = r + γ max_a Q̂(s′, a; θ̂)"""
    q = constant(script, 3, 10)
    y = target(script, batch_of(script, reward=[1, 1], terminated=[0, 1]), q, q, 0.5)
    assert y.tolist() == [6, 1]
    assert not y.requires_grad


@each(DQNS)
@pytest.mark.parametrize(("rewards", "expected"), [([1, 1], 6), ([1], 1)], ids=["truncated", "both"])
def test_a_time_limit_is_not_a_termination(script, rewards, expected):
    agent, _ = trained(script, tiny(script, env_id="Corridor-v0", env_kwargs={"rewards": rewards}, max_episode_steps=1))
    batch = agent.buffer.batch(np.array([0]))
    assert batch.next_obs.argmax() == 1  # the real last observation, not the next episode's first
    q = linear(script, [[0.0] * 5] * 2, [10.0, 10.0])
    assert target(script, batch, q, q, 0.5).item() == expected


def test_the_online_network_chooses_and_the_target_network_values():
    """[DOUBLE-target]  y = r + γ Q̂(s′, argmax_a Q(s′, a; θ); θ̂)"""
    batch, q, q_target = batch_of(dqn, reward=[0]), constant(dqn, 1, 5), constant(dqn, 10, 2)
    assert double_dqn.td_target(batch, q, q_target, 0.5).item() == 1
    assert dqn.td_target(batch, q_target, 0.5).item() == 5


def test_double_dqn_is_dqn_when_the_networks_are_equal():
    torch.manual_seed(0)
    q = random_q(dqn, 3, 4)
    batch = dqn.Batch(torch.randn(64, 3), None, torch.randn(64), torch.randn(64, 3), torch.randint(2, (64,)).float())
    assert torch.equal(double_dqn.td_target(batch, q, copy.deepcopy(q), 0.9), dqn.td_target(batch, q, 0.9))


@each(DQNS)
def test_loss_and_gradient(script):
    """[DQN-loss]  L(θ) = [y − Q(s, a; θ)]²"""
    q, q_target = constant(script, 1, 5), constant(script, 2, 10)
    batch, spy = batch_of(script, obs=[[1], [2]], action=[0, 1], reward=[1, 2], terminated=[0, 1]), GradientSpy(q)
    stats = update(script, batch, q, q_target, spy, 0.5)
    assert (stats["loss"].item(), stats["mean_q"].item()) == (17, 3)  # y = [6, 2] and Q = [1, 5], so δ = [5, −3]
    assert [grad.flatten().tolist() for grad in spy.grads] == [[-5, 6], [-5, 3]]  # −δ·s and −δ


@each(DQNS)
def test_no_gradient_flows_through_the_target(script):
    q = constant(script, 4)
    update(script, batch_of(script, reward=[1]), q, q, spy := GradientSpy(q), 0.5)
    assert spy.grads[1].item() == 2  # −2δ with δ = −1; through y it would be 1


@each(DQNS)
def test_each_step_has_only_its_own_gradient_in_units_of_the_rewards(script):
    q = constant(script, 1)
    q.units.reward_size.fill_(4)  # so Q = 4, δ = 8 and L = 64, and ∂L/∂b = −2 · 8 · 4
    for _ in range(2):
        stats = update(script, batch_of(script, reward=[12], terminated=[1]), q, q, spy := GradientSpy(q), 0.5)
        assert (stats["loss"].item(), stats["mean_q"].item(), spy.grads[1].item()) == (64, 4, -64 / 16)


@each(DQNS)
def test_the_target_network_syncs_every_c_steps_whatever_the_train_frequency(script):
    """[DQN-sync]  θ̂ ← θ every C steps"""
    args = tiny(script, total_timesteps=35, learning_starts=2, train_frequency=4, target_network_frequency=10)
    env, syncs = script.make_env(args), []
    agent = script.Agent(args, env)
    agent.q_target.register_load_state_dict_post_hook(
        lambda *_: syncs.append((agent.step, same_weights(agent.q.state_dict(), agent.q_target.state_dict())))
    )
    list(script.episodes(args, env, agent))
    assert syncs == [(10, True), (20, True), (30, True)]
    assert not same_weights(agent.q.state_dict(), agent.q_target.state_dict())  # θ moved on at step 32
    assert agent.updates == 8


@each(DQNS)
def test_epsilon_greedy(script):
    """[DQN-act]  a is random with probability ε, else argmax_a Q(s, a; θ)"""
    args = tiny(script, env_id="Endless-v0", total_timesteps=4000, learning_starts=3999, start_e=0.4, end_e=0.4)
    env = script.make_env(args)
    agent = script.Agent(args, env)
    agent.q.network[-1].bias.data[1] = 100
    list(script.episodes(args, env, agent))
    assert np.mean(env.unwrapped.actions) == approx(0.8, abs=0.02)  # 0.6 + 0.4 / 2


@pytest.mark.parametrize(("fraction", "expected"), [(0, [0.2] * 5), (0.5, [1, 0.6, 0.2, 0.2, 0.2])])
def test_schedules(fraction, expected):
    settings = dict(total_timesteps=8, learning_starts=0, learning_rate=0.8, end_e=0.2, exploration_fraction=fraction)
    _, rows = trained(dqn, tiny(dqn, env_id="Lottery-v0", **settings))
    assert [row["epsilon"] for row in rows[::2] + rows[-1:]] == approx(expected)
    assert [row["learning_rate"] for row in rows] == approx([0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1])


def test_n_step_returns_keep_an_episodes_tail():
    """[NSTEP-return]  r⁽ⁿ⁾ = Σ_k γᵏ r_{t+k+1}"""
    agent, _ = trained(nstep_dqn, tiny(nstep_dqn, env_id="Corridor-v0", n_step=3, gamma=0.5))
    batch = agent.buffer.batch(np.arange(4))
    assert batch.reward.tolist() == [3, 6, 8, 8]
    assert batch.terminated.tolist() == [0, 1, 1, 1]
    assert batch.next_obs.argmax(dim=1).tolist() == [3, 4, 4, 4]


def test_a_short_window_is_discounted_by_its_own_length():
    """[NSTEP-target]  y = r⁽ⁿ⁾ + γⁿ max_a Q̂(s_{t+n}, a; θ̂)"""
    agent, _ = trained(nstep_dqn, tiny(nstep_dqn, env_id="Corridor-v0", n_step=3, gamma=0.5, max_episode_steps=2))
    q_target = linear(nstep_dqn, [[0.0, 0.0, 8.0, 0.0, 0.0]], [0.0])
    assert nstep_dqn.td_target(agent.buffer.batch(np.arange(2)), q_target, 0.5).tolist() == [4, 6]


def test_one_step_is_dqn_bit_for_bit():
    settings = dict(total_timesteps=2000, buffer_size=500, max_episode_steps=20)
    plain, plain_rows = trained(dqn, tiny(dqn, **settings))
    one_step, one_step_rows = trained(nstep_dqn, tiny(nstep_dqn, n_step=1, **settings))
    assert same_weights(plain.q.state_dict(), one_step.q.state_dict())
    assert plain_rows == one_step_rows
