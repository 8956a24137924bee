"""Copying an Agent's state out and back in, without knowing its algorithm.

`capture` walks the agent and gives a tree of (kind, content) pairs that `torch.load(weights_only=True)` accepts.
`restore` writes such a tree into a freshly built agent, in place, so that shared tensors stay shared.
"""

import random
import types
from collections import deque
from pathlib import PurePath
from typing import Any

import numpy as np
import torch
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from torch import Tensor, nn

from plainrl import Refusal

SCALARS = (type(None), bool, int, float, str)
SEQUENCES = {"list": list, "tuple": tuple}
CONSTANTS = (torch.device, torch.dtype, np.dtype, type, PurePath, types.BuiltinFunctionType)
MODULE_INTERNALS = vars(nn.Module()).keys()


def filled(array: np.ndarray) -> np.ndarray:
    """The array's bytes without their trailing zeros: of a replay buffer, the part that is in use. Not a copy."""
    data = array.reshape(-1).view(np.uint8)
    for end in range(len(data), 0, -(2**20)):
        block = data[max(end - 2**20, 0) : end]
        if block.any():
            return data[: end - int((block[::-1] != 0).argmax())]
    return data[:0]


def attributes(value: Any) -> dict[str, Any] | None:
    """The attributes that make up an object's whole state, or None if it keeps some elsewhere."""
    if isinstance(value, nn.Module):
        own = {name: item for name, item in vars(value).items() if name not in MODULE_INTERNALS}
        if type(value).__module__.startswith("torch."):
            own = {}  # torch's own layers keep only their settings there
        return value._parameters | value._buffers | value._modules | own | {"training": value.training}
    try:
        reduced: Any = object.__reduce_ex__(value, 2)  # what pickle would have to save
        _, _, state, *items = reduced
        return vars(value) if (state or {}) == vars(value) and not any(items) else None
    except TypeError, ValueError:
        return None


class Capturer:
    """Captures one agent, again and again. Build it while the agent is fresh."""

    def __init__(self, agent: Any) -> None:
        self.agent = agent
        self.built: set[str] = set()  # where a fresh agent holds things that only its constructor can build
        self.fresh = True
        self.capture()
        self.fresh = False

    def capture(self) -> dict[str, Any]:
        self.seen: dict[int, tuple[str, Any]] = {}
        generators = (torch.get_rng_state(), np.random.get_state(legacy=False), random.getstate())
        cuda = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
        return {"agent": self.walk(self.agent, "agent"), "generators": self.walk(generators, "global"), "cuda": cuda}

    def walk(self, value: Any, path: str) -> tuple[str, Any]:
        if type(value) in SCALARS:
            return "scalar", value
        if isinstance(value, np.generic):
            return "numpy scalar", self.walk(np.asarray(value), path)
        if isinstance(value, CONSTANTS) or (isinstance(value, types.FunctionType) and not value.__closure__):
            return self.built_by_constructor("constant", None, path)
        if type(value) is not tuple and self.seen.setdefault(id(value), (path, value))[0] != path:
            return "same as", self.seen[id(value)][0]
        if isinstance(value, Tensor):
            return "tensor", (value.detach().cpu(), value.device.type)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return "array", (dtype_to_descr(value.dtype), value.shape, torch.from_numpy(filled(value)))
        if type(value) in (list, tuple, deque):
            items = [self.walk(item, f"{path}[{i}]") for i, item in enumerate(value)]
            return type(value).__name__, (items, getattr(value, "maxlen", None))
        if type(value) is dict and all(type(key) in SCALARS for key in value):
            return "dict", {key: self.walk(item, f"{path}[{key!r}]") for key, item in value.items()}
        if isinstance(value, np.random.Generator):
            return self.built_by_constructor("generator", self.walk(dict(value.bit_generator.state), path + ":"), path)
        if isinstance(value, torch.optim.Optimizer):
            return self.built_by_constructor("optimizer", self.walk(value.state_dict(), path + ":"), path)
        if (fields := attributes(value)) is not None:
            content = {name: self.walk(item, f"{path}.{name}") for name, item in fields.items()}
            return self.built_by_constructor("object", content, path)
        kinds = "numbers, arrays, tensors, lists, dicts and plain objects"
        raise Refusal(f"cannot save {path}, a {type(value).__name__}: keep the agent's state in {kinds}")

    def built_by_constructor(self, kind: str, content: Any, path: str) -> tuple[str, Any]:
        if self.fresh:
            self.built.add(path)
        elif path not in self.built:
            raise Refusal(f"cannot save {path}, which a fresh agent lacks: create it in Agent.__init__")
        return kind, content


def restore(agent: Any, state: dict[str, Any], stand_ins: bool = False) -> None:
    """With `stand_ins`, an object that the agent lacks comes back as a bare namespace, for a migration to read."""
    restored: dict[str, Any] = {}

    def expect(condition: bool, path: str) -> None:
        if not condition:
            raise Refusal(f"the checkpoint does not fit {path}: the script has changed since it was written")

    def walk(old: Any, saved: tuple[str, Any], path: str) -> Any:
        """What belongs at this path: `old`, overwritten, where it can be."""
        kind, content = saved
        if stand_ins and old is None and kind in ("object", "generator"):
            old = types.SimpleNamespace() if kind == "object" else np.random.default_rng()
        new = restored[path] = old
        if kind == "scalar":
            new = content
        elif kind == "same as":
            new = restored[content]
        elif kind == "numpy scalar":
            new = walk(None, content, path)[()]
        elif kind == "tensor":
            tensor, device = content
            if isinstance(old, Tensor) and (old.shape, old.dtype) == (tensor.shape, tensor.dtype):
                old.detach().copy_(tensor)
            else:
                expect(not isinstance(old, nn.Parameter), path)
                new = tensor.to(device, copy=True)
        elif kind == "array":
            dtype, shape, data = descr_to_dtype(content[0]), content[1], content[2].numpy()
            if not (isinstance(old, np.ndarray) and (old.dtype, old.shape) == (dtype, shape) and old.flags.carray):
                new = np.zeros(shape, dtype)
            filled(new)[:] = 0
            new.reshape(-1).view(np.uint8)[: len(data)] = data
        elif kind in ("list", "tuple", "deque"):
            olds = dict(enumerate(old)) if type(old).__name__ == kind else {}
            items = [walk(olds.get(i), item, f"{path}[{i}]") for i, item in enumerate(content[0])]
            new = SEQUENCES[kind](items) if kind in SEQUENCES else deque(items, content[1])
        elif kind == "dict":
            olds = old if isinstance(old, dict) else {}
            new = {key: walk(olds.get(key), item, f"{path}[{key!r}]") for key, item in content.items()}
        elif kind == "generator":
            expect(isinstance(old, np.random.Generator), path)
            old.bit_generator.state = walk(None, content, path + ":")
        elif kind == "optimizer":
            expect(isinstance(old, torch.optim.Optimizer), path)
            old.load_state_dict(walk(None, content, path + ":"))
        elif kind == "object":
            fields = {} if stand_ins else attributes(old)
            expect(fields is not None and fields.keys() <= content.keys(), path)
            for name, item in content.items():
                before = getattr(old, name, None)
                if (after := walk(before, item, f"{path}.{name}")) is not before or not hasattr(old, name):
                    (setattr if isinstance(old, nn.Module) else object.__setattr__)(old, name, after)
        restored[path] = new
        return new

    walk(agent, state["agent"], "agent")
    torch_state, numpy_state, python_state = walk(None, state["generators"], "global")
    torch.set_rng_state(torch_state)
    np.random.set_state(numpy_state)
    random.setstate(python_state)
    torch.cuda.set_rng_state_all([tensor.clone() for tensor in state["cuda"][: torch.cuda.device_count()]])
