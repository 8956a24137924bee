"""Capturing and restoring whatever users keep in an Agent."""

import io
import random
import threading
from collections import defaultdict, deque
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from plainrl import Refusal, checkpoint
from plainrl.state import Capturer, restore


class Holder:
    def __init__(self, **fields):
        vars(self).update(fields)


def round_trip(build, change):
    """An agent after a change, and a fresh one restored from it."""
    capturer, file = Capturer(agent := build()), io.BytesIO()
    change(agent)
    torch.save(capturer.capture(), file)
    restore(fresh := build(), torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    return agent, fresh


@given(arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)), st.booleans())
def test_any_array_comes_back_byte_for_byte(array, transposed):
    array = array.T if transposed else array
    _, fresh = round_trip(lambda: Holder(x=np.ones_like(array)), lambda agent: setattr(agent, "x", array))
    assert (fresh.x.dtype, fresh.x.shape, fresh.x.tobytes()) == (array.dtype, array.shape, array.tobytes())


def test_containers_that_grow_and_things_that_are_shared():
    def build():
        agent = Holder(window=deque(maxlen=2), counts={}, best=None, inner=Holder(x=np.zeros(2)))
        agent.alias, agent.inner.owner = agent.inner.x, agent
        return agent

    def change(agent):
        agent.window.append((np.arange(3), np.float32(0.1), "a"))
        agent.counts[3], agent.best, agent.later, agent.alias[1] = [1.5], torch.ones(2), None, 7

    _, fresh = round_trip(build, change)
    [(array, scalar, text)] = fresh.window
    assert (array.tolist(), type(scalar), scalar, text) == ([0, 1, 2], np.float32, np.float32(0.1), "a")
    assert (fresh.window.maxlen, fresh.counts, fresh.best.tolist(), fresh.later) == (2, {3: [1.5]}, [1, 1], None)
    assert fresh.alias is fresh.inner.x and fresh.inner.owner is fresh and fresh.alias[1] == 7


def test_a_library_optimizer_and_batch_norm():
    def build():
        net = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))
        return Holder(net=net, optimizer=torch.optim.Adam(net.parameters()))

    def step(agent):
        agent.optimizer.zero_grad()
        agent.net(torch.arange(8.0).view(4, 2)).pow(3).add(1).square().sum().backward()
        agent.optimizer.step()

    agents = round_trip(build, step)
    for agent in agents:
        step(agent)
    torch.testing.assert_close(*(agent.net.state_dict() for agent in agents), atol=0, rtol=0)


def test_the_global_generators_are_state_too():
    state = Capturer(Holder()).capture()
    draws = (random.random(), np.random.rand(), torch.rand(1))
    restore(Holder(), state)
    assert (random.random(), np.random.rand(), torch.rand(1)) == draws


def test_resuming_with_fewer_gpus(monkeypatch):
    state, restored = Capturer(Holder()).capture() | {"cuda": [torch.zeros(1), torch.ones(1)]}, []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "set_rng_state_all", restored.extend)
    restore(Holder(), state)
    assert restored == [torch.zeros(1)]


@pytest.mark.parametrize(
    "value",
    [iter([]), io.StringIO(), threading.Lock(), random.Random(), defaultdict(int), np.array([{}]), {(1, 2): 3}]
    + [(lambda hidden: lambda: hidden)([])],
    ids=lambda value: type(value).__name__,
)
def test_hidden_state_is_refused(value):
    with pytest.raises(Refusal, match=r"cannot save agent.inner.x"):
        Capturer(Holder(inner=SimpleNamespace(x=value)))


def test_an_object_that_appears_later_is_refused_when_saving():
    with pytest.raises(Refusal, match="create it in Agent.__init__"):
        round_trip(Holder, lambda agent: setattr(agent, "late", Holder()))


def test_no_damaged_byte_goes_unnoticed():
    path, original = Path("checkpoint.pt"), torch.arange(1.0, 9)
    checkpoint.write(path, {"x": original})
    data, refused = path.read_bytes(), 0
    for position in range(0, len(data), 3):
        path.write_bytes(data[:position] + bytes([data[position] ^ 0x10]) + data[position + 1 :])
        try:
            assert torch.equal(checkpoint.read(path)["x"], original)
        except Refusal:
            refused += 1
    assert refused > 100
