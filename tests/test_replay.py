"""The buffer, the n-step window and the sum tree, against naive versions."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import ddpg
import dqn
import nstep_dqn
import per_dqn
from helpers import SCRIPTS, each, tiny, trained


def contents(buffer):
    """The transitions, from the oldest to the newest, as lists of numbers."""
    order = np.arange(buffer.added - len(buffer), buffer.added) % buffer.capacity
    return np.column_stack(buffer.batch(order)).tolist()


@given(st.integers(1, 9), st.lists(st.tuples(*[st.integers(0, 99)] * 4, st.booleans()), min_size=1, max_size=30))
def test_the_buffer_holds_the_latest_transitions(capacity, transitions):
    buffer = dqn.ReplayBuffer(capacity, np.zeros(1, np.float32), np.array(0), "cpu")
    for count, transition in enumerate(transitions, start=1):
        buffer.add(*transition)
        assert contents(buffer) == [list(old) for old in transitions[:count][-capacity:]]


@each(SCRIPTS)
def test_a_reused_observation_array_is_copied(script):
    agent, _ = trained(script, tiny(script, env_id="Reuser-v0", env_kwargs={"continuous": script is ddpg}))
    batch = agent.buffer.batch(np.arange(5))
    assert batch.obs.flatten().tolist() == [0.5, 1, 2, 3, 4.5]
    assert batch.next_obs.flatten().tolist() == ([3, 4, 4, 4, 7] if script is nstep_dqn else [1, 2, 3, 4, 5])


@each(SCRIPTS)
def test_minibatches_cover_what_is_stored_and_nothing_else(script, monkeypatch):
    drawn, batch = [], script.ReplayBuffer.batch
    monkeypatch.setattr(
        script.ReplayBuffer, "batch", lambda self, i: drawn.append((set(i), len(self))) or batch(self, i)
    )
    trained(script, tiny(script, total_timesteps=12, learning_starts=11, batch_size=500))
    [(indices, size)] = drawn
    assert indices == set(range(size))


@given(
    lengths=st.lists(st.integers(1, 8), min_size=1, max_size=5),
    limit=st.integers(1, 8),
    n=st.integers(1, 6),
    capacity=st.integers(1, 40),
    gamma=st.sampled_from([0, 0.5, 1]),
)
def test_n_step_transitions_equal_a_naive_recomputation(lengths, limit, n, capacity, gamma):
    lengths, expected, before = lengths * 6, [], 0
    for length in lengths:
        steps = min(length, limit)
        for t in range(steps):
            end = min(t + n, steps)
            n_step_return = sum(gamma ** (k - t) * ((before + k + 1) % 7) for k in range(t, end))
            expected.append([before + (t or 0.5), n_step_return, before + end, end == length, end - t])
        before += steps
    settings = dict(total_timesteps=before, learning_starts=before - 1, train_frequency=1, max_episode_steps=limit)
    settings |= dict(env_kwargs={"lengths": lengths}, n_step=n, buffer_size=capacity, gamma=gamma)
    agent, _ = trained(nstep_dqn, tiny(nstep_dqn, env_id="Reuser-v0", **settings))
    assert [[obs, *rest] for obs, _, *rest in contents(agent.buffer)] == expected[-capacity:]


class Fixed:
    """A generator whose every draw is the same."""

    def __init__(self, value):
        self.random = lambda shape: np.full(shape, value)


@given(st.sampled_from([1, 2, 3, 16, 17, 256, 257, 1000]), st.data())
def test_the_sum_tree_equals_a_plain_array(capacity, data):
    tree, plain = per_dqn.SumTree(capacity), np.zeros(capacity)
    change = st.tuples(st.integers(0, capacity - 1), st.floats(1e-12, 1e12))
    for changes in data.draw(st.lists(st.lists(change, min_size=1, max_size=8), min_size=1, max_size=4)):
        tree.set(*map(np.array, zip(*changes, strict=True)))
        for index, value in changes:
            plain[index] = value
        assert tree.total() == approx(plain.sum(), rel=1e-12)
        for rng in (np.random.default_rng(0), Fixed(0), Fixed(math.nextafter(1, 0))):
            assert plain[tree.draw(20, rng)].all()
        assert tree.levels[0][:capacity].tolist() == plain.tolist()


@pytest.mark.parametrize(("capacity", "filled"), [(1, 1), (3, 3), (3, 2), (1000, 1000), (1000, 300)])
def test_sum_tree_frequencies(capacity, filled):
    tree, rng, draws = per_dqn.SumTree(capacity), np.random.default_rng(0), 200_000
    values = rng.uniform(0.2, 1, filled) * np.linspace(1, 5, filled)
    tree.set(np.arange(filled), values)
    assert [tree.draw(1, Fixed(u)).item() for u in (0, math.nextafter(1, 0))] == [0, filled - 1]
    expected = draws * values / values.sum()
    assert (abs(np.bincount(tree.draw(draws, rng)) - expected) < 5 * expected**0.5).all()


def test_rounding_does_not_lead_into_an_empty_leaf():
    tree = per_dqn.SumTree(4)
    tree.set(np.array([0, 2]), np.array([0.3, 0.7]))  # the largest point less 0.3 rounds to 0.7, the end of leaf 2
    assert tree.draw(1, Fixed(math.nextafter(1, 0))) == 2


def test_the_sum_tree_does_not_drift_in_a_million_updates():
    tree, rng = per_dqn.SumTree(1000), np.random.default_rng(0)
    for scale in np.logspace(12, -6, 2000):
        tree.set(rng.integers(1000, size=500), scale * rng.random(500))  # each batch repeats indices
    assert tree.total() == approx(math.fsum(tree.levels[0]), rel=1e-12, abs=0)


def test_the_sum_tree_is_logarithmically_deep():
    assert [len(per_dqn.SumTree(size).levels) for size in (1, 2, 5, 1024)] == [1, 2, 4, 11]
