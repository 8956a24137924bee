"""A replay never runs stale code: whatever Python state a function touches, it gives what the plain calls give."""

import itertools
import random
import time
import types
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nn

from plainrl import compiled
from plainrl.compiled import Replayed

pytestmark = pytest.mark.usefixtures("without_inductor")
CALLS = 12

# Each case is a program with a function `f`, and `late`, which runs between two of its calls.
REPLAYED = {
    "a global": "k = 1\ndef f(x): return x * k\ndef late(): global k; k = 2",
    "a global in a helper": (
        "k = 1\ndef g(x): return x * k\ndef f(x): return [g(x) for _ in 'a'][0]\ndef late(): global k; k = 2"
    ),
    "a global behind no_grad": "k = 1\n@torch.no_grad()\ndef f(x): return x * k\ndef late(): global k; k = 2",
    "a helper": "def g(x): return x\ndef f(x): return g(x)\ndef late(): global g; g = torch.neg",
    "a closure": (
        "def make(k=1):\n def f(x): return x * k\n def late(): nonlocal k; k = 2\n return f, late\nf, late = make()"
    ),
    "a default": "def f(x, ks=[1]): return x * ks[0]\ndef late(): f.__defaults__[0][0] = 2",
    "a function's attribute": "def f(x): return x * f.k\nf.k = 1\ndef late(): f.k = 2",
    "a class attribute": "class C: k = 1\nc = C()\ndef f(x): return x * c.k\ndef late(): C.k = 2",
    "an attribute that hides one": "class C: k = 1\nc = C()\ndef f(x): return x * c.k\ndef late(): c.k = 2",
    "a property": (
        "class C:\n"
        " n = 1\n"
        " @property\n"
        " def k(self): return self.n\n"
        "c = C()\n"
        "def f(x): return x * c.k\n"
        "def late(): c.n = 2"
    ),
    "a dataclass": "@dataclass\nclass C: k: int = 1\nc = C()\ndef f(x): return x * c.k\ndef late(): c.k = 2",
    "a computed name": (
        "c = types.SimpleNamespace(k1=1)\ndef f(x): return x * getattr(c, f'k{1}')\ndef late(): c.k1 = 2"
    ),
    "a nested container": (
        "c = {'a': [(1, {'k': 1})]}\ndef f(x): return x * c['a'][0][1]['k']\ndef late(): c['a'][0][1]['k'] = 2"
    ),
    "a list that grows": "c = [1]\ndef f(x): return x * sum(c)\ndef late(): c.append(1)",
    "another module": "m = types.ModuleType('m'); m.k = 1\ndef f(x): return x * m.k\ndef late(): m.k = 2",
    "a tensor's values": "t = torch.ones(())\ndef f(x): return x * t\ndef late(): t.add_(1)",
    "another tensor": "t = torch.ones(())\ndef f(x): return x * t\ndef late(): global t; t = t + 1",
    "a tensor's memory": "t = torch.ones(2)\ndef f(x): return x * t\ndef late(): t.data = t + 1",
    "a view of a tensor": "t = torch.ones(1)\nv = t.expand(2)\ndef f(x): return x * v\ndef late(): t.add_(1)",
    "a counting tensor": "t = torch.zeros(())\ndef f(x): return x * t.add_(1)",
    "a tensor written inline": "k = 1.0\ndef f(x): return x * torch.tensor([k, 3])\ndef late(): global k; k = 2.0",
    "a layer's setting": "net = nn.LeakyReLU()\ndef f(x): return net(-x)\ndef late(): net.negative_slope = 0.5",
    "a layer's mode": "net = nn.BatchNorm1d(1, affine=False)\ndef f(x): return net(x[:, None])\ndef late(): net.eval()",
    "a hook": "net = nn.Tanh()\ndef f(x): return net(x)\ndef late(): net.register_forward_hook(lambda m, x, y: -y)",
    "a module's own attribute": (
        "class N(nn.Module):\n"
        " def forward(self, x): return x * self.k\n"
        "net = N(); net.k = 1\n"
        "def f(x): return net(x)\n"
        "def late(): net.k = 2"
    ),
    "an optimizer's setting": (
        "def f(x): sgd.zero_grad(); (w * x).sum().backward(); sgd.step(); return w\n"
        "def late(): sgd.param_groups[0]['weight_decay'] = 1"
    ),
    "a gradient's hook": (
        "def f(x): sgd.zero_grad(); (w * x).sum().backward(); sgd.step(); return w\n"
        "def late(): w.register_hook(lambda g: -g)"
    ),
    "an optimizer that is loaded": (
        "adam = torch.optim.Adam([w], 0.1)\n"
        "def f(x): adam.zero_grad(); (w * w * x).sum().backward(); adam.step(); return w\n"
        "def late(): adam.load_state_dict(torch.optim.Adam([w], 0.2).state_dict())"
    ),
}
LEFT_EAGER = {
    "a global counter": "n = 0\ndef f(x): global n; n += 1; return x * (n > 9)",
    "an attribute that counts": "c = types.SimpleNamespace(n=0)\ndef f(x): c.n += 1; return x * (c.n > 9)",
    "a class that counts": "class C: n = 0\ndef f(x): C.n += 1; return x * (C.n > 9)",
    "a closure that counts": "def make(n=0):\n def f(x): nonlocal n; n += 1; return x * (n > 9)\n return f\nf = make()",
    "a log": "log = []\ndef f(x): log.append(x); return x * len(log)",
    "an iterator": "c = itertools.count()\ndef f(x): return x * next(c)",
    "a generator": "rng = np.random.default_rng(0)\ndef f(x): return x * rng.random()",
    "NumPy's global generator": "np.random.seed(0)\ndef f(x): return x * np.random.rand()",
    "Python's global generator": "random.seed(0)\ndef f(x): return x * random.random()",
    "a local import": "random.seed(0)\ndef f(x):\n from random import random\n return x * random()",
    "a torch generator": "g = torch.Generator().manual_seed(0)\ndef f(x): return x * torch.rand(2, generator=g)",
    "seeding": "def f(x): torch.manual_seed(1); return x * torch.rand(2)",
    "an array": "a = np.ones(1)\ndef f(x): return x * float(a[0])\ndef late(): a[0] = 2",
    "the clock": "def f(x): return x * (time.time() > 0)",
    "printing": "def f(x): print(end=''); return x",
    "a branch on a value": "def f(x): return x if x.sum() > 9 else -x",
    "a branch on a stored value": "t = torch.tensor(False)\ndef f(x): return x if t else -x\ndef late(): t.fill_(True)",
    "a list of values": "def f(x): return x * x.tolist()[0]",
    "an array of values": "def f(x): return x * float(x.numpy()[0])",
    "a mask": "def f(x): return x[x > 3].sum()",
    "gradients that add up": "def f(x): (w * x).sum().backward(); sgd.step(); return w",
    "gradients for later": "def f(x): sgd.zero_grad(); (w * x).sum().backward(); return w\ndef late(): sgd.step()",
    "a rate that it sets": (
        "def f(x): sgd.param_groups[0]['lr'] /= 2; sgd.zero_grad(); (w * x).sum().backward(); sgd.step(); return w"
    ),
    "a tensor that it rebinds": "c = types.SimpleNamespace(t=torch.zeros(2))\ndef f(x): c.t = c.t + x; return c.t",
    "memory that it rebinds": "t = torch.zeros(2)\ndef f(x): t.data = t + x; return t",
}


def results(program, wrap):
    w = nn.Parameter(torch.ones(2))
    names = dict(__name__="mine", w=w, sgd=torch.optim.SGD([w], 0.1), late=lambda: None, dataclass=dataclass, nn=nn)
    exec(
        program,
        names := names | {module.__name__: module for module in (itertools, random, time, types, torch)} | dict(np=np),
    )
    function, outputs = wrap(names["f"]), []
    for call in range(CALLS):
        if call == 8:
            names["late"]()
        outputs.append(function(torch.tensor([1.0, call])).detach().clone())
    return outputs


@pytest.mark.parametrize("case", [*REPLAYED, *LEFT_EAGER])
def test_it_gives_what_the_plain_calls_give(case, capsys):
    program = (REPLAYED | LEFT_EAGER)[case]
    torch.testing.assert_close(results(program, lambda f: Replayed(f).call), results(program, lambda f: f))
    assert capsys.readouterr().err.count("--compile leaves `f` uncompiled") == (case in LEFT_EAGER)


def test_a_replay_runs_no_python():
    function, ran = Replayed(lambda x, k: {"y": x * k, "note": "kept"}), []
    function.call(torch.ones(1), 2.0)
    function.function = ran.append
    assert function.call(torch.ones(1), 3.0) == {"y": 3, "note": "kept"} and not ran


def test_other_shapes_types_and_strides_are_not_mistaken():
    function = Replayed(lambda x, k: x.flatten()[1] * k).call
    matrix = torch.tensor([[0, 1], [2, 3]])
    calls = [(matrix, 1), (matrix.T, 1), (matrix, 2), (matrix / 2, 1), (matrix[1], 1)]
    assert [function(*call).item() for call in calls] == [1, 2, 2, 0.5, 3]


def test_a_failure_of_the_compiler_does_not_cost_the_run(monkeypatch, capsys):
    monkeypatch.setattr(compiled, "inductor", lambda *_: 1 / 0)
    assert Replayed(lambda x: -x).call(torch.ones(1)) == -1 and "ZeroDivisionError" in capsys.readouterr().err


def test_the_functions_own_error_is_raised_as_it_is():
    with pytest.raises(IndexError, match="out of bounds"):
        Replayed(lambda x: x[5]).call(torch.ones(2))
