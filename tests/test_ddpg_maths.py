"""DDPG's equations, on numbers worked by hand."""

import copy
import math

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from pytest import approx

import ddpg
from helpers import GradientSpy, batch_of, same_weights, tiny, trained


def agent_with(mu, q):
    """An agent on a one-number state, with μ(s) = mu and Q(s, a) = q[0] s + q[1] a + q[2]."""
    args = tiny(ddpg, env_id="Endless-v0", env_kwargs={"continuous": True}, hidden_sizes=(), normalize=False)
    agent = ddpg.Agent(args, ddpg.make_env(args))
    for names, weight, bias in [("actor actor_target", [0], math.atanh(mu)), ("critic critic_target", q[:2], q[2])]:
        for name in names.split():
            getattr(agent, name).network.load_state_dict(
                {"0.weight": torch.tensor([weight]), "0.bias": torch.tensor([bias])}
            )
    return agent


def with_targets(agent, other):
    agent.actor_target, agent.critic_target = other.actor, other.critic
    return agent


def with_spies(agent):
    agent.critic_optimizer, agent.actor_optimizer = GradientSpy(agent.critic), GradientSpy(agent.actor)
    return agent


def test_target_uses_both_target_networks():
    """[DDPG-target]  y = r + γ Q̂(s′, μ̂(s′; θ̂); φ̂)"""
    agent = with_targets(agent_with(-0.5, [0, 1, 0]), agent_with(0.5, [3, 4, 2]))
    batch = batch_of(ddpg, reward=[1, 1], next_obs=[[2], [2]], terminated=[0, 1])
    y = ddpg.td_target(batch, agent.actor_target, agent.critic_target, 0.5)  # Q̂ = 3·2 + 4·0.5 + 2 = 10
    assert y.tolist() == approx([6, 1])
    assert not y.requires_grad
    assert ddpg.update(batch, agent, 0.5, 0.1)["loss"].item() == approx((36 + 1) / 2)


def test_the_critic_is_fitted_at_the_stored_action():
    """[DDPG-critic]  L(φ) = 1/B Σ_i (y_i − Q(s_i, a_i; φ))²"""
    agent = with_spies(agent_with(0.5, [1, 2, 0]))
    batch = batch_of(ddpg, obs=[[1], [2]], action=[[-1], [1]], reward=[2, 3], terminated=[1, 1])
    for _ in range(2):  # the second time, the actor's step has left gradients in the critic
        stats = ddpg.update(batch, agent, 0.5, 0.1)
        assert (stats["loss"].item(), stats["mean_q"].item()) == (5, 1.5)  # Q = [−1, 4], so δ = [3, −1]
        grads = [grad.flatten().tolist() for grad in agent.critic_optimizer.grads]
        assert grads == [[-1, 4], [-2]]  # −Σ δ·(s, a) and −Σ δ


def test_the_actor_climbs_the_chain_rule_through_the_updated_critic():
    """[DDPG-actor]  ∇_θ J ≈ 1/B Σ_i ∇_a Q(s_i, a; φ)|_{a=μ(s_i; θ)} ∇_θ μ(s_i; θ)"""
    agent, _ = trained(
        ddpg,
        tiny(
            ddpg,
            env_id="Noise-v0",
            env_kwargs=dict(action_space=Box(-1, 1, (2,)), observation_space=Box(-9, 9, (3,)), reward=3),
        ),
    )
    batch, agent.actor_optimizer = agent.buffer.batch(np.arange(5)), (spy := GradientSpy(agent.actor))
    agent.critic_optimizer.param_groups[0]["lr"] = 0.1
    ddpg.update(batch, agent, 0.9, 0.1)
    total = [torch.zeros_like(p) for p in spy.params]
    for s in batch.obs[:, None]:
        a = agent.actor(s).detach().requires_grad_()
        (dq_da,) = torch.autograd.grad(agent.critic(s, a), a)
        for j in range(2):
            for term, dmu in zip(total, torch.autograd.grad(agent.actor(s)[0, j], spy.params), strict=True):
                term += dq_da[0, j] * dmu / 5
    torch.testing.assert_close([-grad * agent.units.reward_size for grad in spy.grads], total)


@pytest.mark.parametrize(("moved", "still"), [("actor", "critic"), ("critic", "actor")])
def test_each_step_moves_one_network(moved, still):
    agent = agent_with(0.5, [1, 2, 0])
    before = copy.deepcopy(agent.model)
    getattr(agent, f"{still}_optimizer").param_groups[0]["lr"] = 0
    ddpg.update(batch_of(ddpg, obs=[[1]]), agent, 0.5, 0.1)
    assert same_weights(before[still].state_dict(), agent.model[still].state_dict())
    assert not same_weights(before[moved].state_dict(), agent.model[moved].state_dict())


def test_soft_update_follows_the_gradient_steps():
    """[DDPG-soft]  φ̂ ← τφ + (1−τ)φ̂ and θ̂ ← τθ + (1−τ)θ̂"""
    agent = with_targets(agent_with(0.5, [1, 2, 0]), other := agent_with(-0.5, [4, 4, 4]))
    old = copy.deepcopy(other.model.state_dict())
    ddpg.update(batch_of(ddpg, obs=[[1]]), agent, 0.5, 0.25)
    expected = {name: 0.25 * new + 0.75 * old[name] for name, new in agent.model.named_parameters()}
    torch.testing.assert_close(dict(other.model.named_parameters()), expected)


def test_targets_follow_running_statistics_too():
    online, target = torch.nn.BatchNorm1d(3), torch.nn.BatchNorm1d(3)
    online.running_mean += 8
    ddpg.soft_update(target, online, 0.25)
    assert target.running_mean.tolist() == [2, 2, 2]


def test_targets_start_as_copies_and_every_step_updates():
    args = tiny(ddpg)
    fresh = ddpg.Agent(args, ddpg.make_env(args))
    assert same_weights(fresh.actor.state_dict(), fresh.actor_target.state_dict())
    assert same_weights(fresh.critic.state_dict(), fresh.critic_target.state_dict())
    agent, _ = trained(ddpg, args)
    states = [*agent.critic_optimizer.state.values(), *agent.actor_optimizer.state.values()]
    assert [int(state["step"]) for state in states] == [250] * 8


@pytest.mark.parametrize("kappa", [0.15, 1])
def test_noise_has_the_moments_of_its_formula(kappa):
    noise, rng = np.zeros(40_000), np.random.default_rng(0)
    for _ in range(60):
        before, noise = noise, ddpg.next_noise(noise, kappa, 0.2, rng)
    assert noise.mean() == approx(0, abs=0.01)
    assert noise.var() == approx(0.2**2 / (1 - (1 - kappa) ** 2), rel=0.03)
    assert np.corrcoef(before, noise)[0, 1] == approx(1 - kappa, abs=0.02)


@pytest.mark.parametrize("vary", [False, True])
def test_each_episode_has_its_own_share_of_sigma(vary, monkeypatch):
    sigmas = []
    monkeypatch.setattr(ddpg, "next_noise", lambda noise, kappa, sigma, rng: sigmas.append(sigma) or noise)
    settings = dict(total_timesteps=2000, learning_starts=1999, max_episode_steps=2, exploration_noise=0.4)
    trained(ddpg, tiny(ddpg, vary_noise=vary, **settings))
    assert sigmas[::2] == sigmas[1::2]
    assert np.percentile(sigmas, [0, 25, 50, 100]) == approx([0, 0.1, 0.2, 0.4] if vary else [0.4] * 4, abs=0.02)


def test_noise_restarts_each_episode_and_the_clipped_action_is_stored(monkeypatch):
    """[DDPG-act]  a = μ(s; θ) + 𝒩"""
    monkeypatch.setattr(ddpg, "next_noise", lambda noise, *_: noise + 0.25)
    settings = dict(total_timesteps=6, learning_starts=5, max_episode_steps=3, env_kwargs={"continuous": True})
    args, agent = tiny(ddpg, env_id="Endless-v0", **settings), agent_with(0.375, [0, 0, 0])
    list(ddpg.episodes(args, env := ddpg.make_env(args), agent))
    assert np.ravel(env.unwrapped.actions) == approx([0.625, 0.875, 1] * 2)
    assert agent.buffer.batch(np.arange(6)).action.flatten().tolist() == approx([0.625, 0.875, 1] * 2)
