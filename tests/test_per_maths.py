"""Prioritized replay's equations, on numbers worked by hand."""

import numpy as np
import pytest
import torch
from pytest import approx

import per_dqn
from helpers import GradientSpy, batch_of, constant, random_q, tiny, trained

RNG = np.random.default_rng


def holding(values):
    """A buffer with room to spare, whose transitions have these priorities."""
    buffer = per_dqn.ReplayBuffer(len(values) + 3, np.zeros(1), np.array(0), "cpu")
    for _ in values:
        buffer.add(0, 0, 0, 0, False)
    buffer.prioritize(np.arange(len(values)), np.array(values, dtype=float), epsilon=0)
    return buffer


def leaves(buffer, count, alpha):
    buffer.sample(1, RNG(0), alpha, beta=1)  # brings the tree up to date
    return buffer.tree.levels[0][:count].tolist()


def test_each_weight_meets_its_own_error():
    q = constant(per_dqn, 0)
    batch = batch_of(per_dqn, reward=[1, -(3**0.5)])
    stats = per_dqn.update(batch, torch.tensor([1, 0.5]), q, q, GradientSpy(q), 0.5)
    assert stats["loss"].item() == approx(1.25)
    assert stats["delta"].tolist() == approx([1, -(3**0.5)])


def test_the_gradient_is_the_weighted_sum_of_the_lecture():
    """[PER-update]  Δθ ∝ Σ_i w_i δ_i ∇_θ Q(s_i, a_i; θ)"""
    torch.manual_seed(0)
    q, q_target = random_q(per_dqn, 3, 2), random_q(per_dqn, 3, 2)
    batch = per_dqn.Batch(torch.randn(5, 3), torch.randint(2, (5,)), torch.randn(5), torch.randn(5, 3), torch.zeros(5))
    weights, spy = torch.rand(5), GradientSpy(q)
    per_dqn.update(batch, weights, q, q_target, spy, 0.9)
    total = [torch.zeros_like(p) for p in spy.params]
    for w, s, a, r, next_s, _ in zip(weights, *batch, strict=True):
        s, next_s = s[None], next_s[None]
        delta = r + 0.9 * q_target(next_s).max().item() - q(s)[0, a].item()
        for term, grad in zip(total, torch.autograd.grad(q(s)[0, a], spy.params), strict=True):
            term += w * delta * grad
    torch.testing.assert_close([-grad for grad in spy.grads], [2 / 5 * term for term in total])


def test_only_the_minibatch_gets_new_priorities():
    """[PER-priority]  p_i = |δ_i| + ε"""
    buffer = holding([1, 1, 1])
    buffer.prioritize(np.array([2, 0]), np.array([-8, 3], dtype=np.float32), epsilon=1)
    assert leaves(buffer, 3, alpha=0.5) == [2, 1, 3]


def test_sampling_follows_the_priorities():
    """[PER-sample]  P(i) = p_i^α / Σ_k p_k^α"""
    _, indices, _ = holding([1, 4, 49]).sample(50_000, RNG(0), alpha=0.5, beta=1)
    assert np.bincount(indices) / 50_000 == approx([0.1, 0.2, 0.7], abs=0.01)


def test_alpha_0_is_uniform_replay():
    _, indices, weights = holding([1, 4, 49, 900]).sample(50_000, RNG(0), alpha=0, beta=0.7)
    assert np.bincount(indices) / 50_000 == approx([0.25] * 4, abs=0.01)
    assert set(weights.tolist()) == {1}


@pytest.mark.parametrize(
    ("values", "exponent", "drawn", "expected"), [([1, 4], 1, [0, 1], [1, 0.25]), ([1, 16, 256], 0.5, [1, 2], [1, 0.5])]
)
def test_importance_weights(values, exponent, drawn, expected):
    """[PER-weight]  w_i = (1/N · 1/P(i))^β / max_k w_k"""
    buffer, rng = holding(values), RNG(0)
    batches = (buffer.sample(2, rng, exponent, exponent) for _ in range(1000))
    assert next(weights.tolist() for _, indices, weights in batches if indices.tolist() == drawn) == approx(expected)


def test_a_new_transition_enters_with_the_largest_priority_so_far():
    buffer = holding([4, 1])
    buffer.prioritize(np.array([0]), np.array([0.25]), epsilon=0)
    buffer.add(0, 0, 0, 0, False)
    assert leaves(buffer, 4, alpha=0.5) == [0.5, 1, 2, 0]


@pytest.mark.parametrize("total", [40, 43])
def test_beta_reaches_1_at_the_last_update(total, monkeypatch):
    """[PER-anneal]  β → 1 at the end of training"""
    betas, sample = [], per_dqn.ReplayBuffer.sample
    monkeypatch.setattr(per_dqn.ReplayBuffer, "sample", lambda *call: betas.append(call[-1]) or sample(*call))
    trained(per_dqn, tiny(per_dqn, total_timesteps=total, learning_starts=0, train_frequency=10, beta=0.2))
    assert betas == approx([0.4, 0.6, 0.8, 1])
    assert betas[-1] == 1


@pytest.mark.parametrize("normalize", [False, True])
def test_training_turns_td_errors_into_priorities(normalize):
    settings = dict(total_timesteps=4, learning_starts=3, batch_size=200, gamma=0, learning_rate=1e-20)
    settings |= dict(normalize=normalize)
    agent, _ = trained(per_dqn, tiny(per_dqn, env_id="Corridor-v0", alpha=0.5, priority_epsilon=0.25, **settings))
    batch = agent.buffer.batch(np.arange(4))
    delta = torch.tensor([1, 2, 4, 8]) - agent.q(batch.obs)[range(4), batch.action]
    size = agent.units.reward_size
    assert size == (approx((85 / 4) ** 0.5, rel=0.15) if normalize else 1)
    assert leaves(agent.buffer, 5, alpha=0.5) == approx([*(delta.abs() / size + 0.25).sqrt().tolist(), 0])
