"""What --compile does: it records an ordinary function's tensor operations once, and replays them as compiled code.

A replay runs no Python, so it would miss anything that Python reads or changes on the way. `Watch` therefore finds all
the state that the function can reach, and each call first checks that none of it has changed. A function that cannot
be replayed faithfully runs as it is written, after a warning.

This module knows no algorithm, and imports nothing of the project.
"""

import dis
import enum
import functools
import hashlib
import operator
import os
import shutil
import sys
import types
from collections import OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx, nn
from torch._inductor import test_operators  # noqa: F401  (registers `realize`)
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten


def speed_up(update: Callable, agent: Any) -> tuple[Callable, Callable]:
    """Faster versions of a script's `update` and of its agent's `act`."""
    compiler = os.environ.get("CXX") or {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++")
    if not shutil.which(compiler):
        raise ImportError(f"{compiler} is not installed; the variable CXX can name another")
    policy = Replayed(agent.policy).call

    def act(*args: Any, **kwargs: Any) -> Any:
        agent.policy = policy  # for this call alone, so that evaluation scores what `plainrl play` does
        try:
            return agent.act(*args, **kwargs)
        finally:
            del agent.policy

    return Replayed(update).call, act


class Unrecordable(Exception):
    """Says what the function does that a replay would not."""


class Replayed:
    """A function, with a recording for each kind of call that it has met."""

    def __init__(self, function: Callable) -> None:
        self.function, self.eager = function, False
        self.recordings: dict[tuple, list[Recording]] = defaultdict(list)
        self.calls, self.attempts = 0, 0

    def call(self, *args: Any, **kwargs: Any) -> Any:
        if self.eager:
            return self.function(*args, **kwargs)
        self.calls += 1
        kind: list = [torch.is_grad_enabled(), *kwargs]
        tensors: list[Tensor] = []
        floats: list[float] = []
        split((*args, *kwargs.values()), kind, tensors, floats)
        recordings = self.recordings[tuple(kind)]
        for recording in recordings:
            if recording.holds(floats):
                return recording.replay(tensors, floats)

        self.attempts += 1
        reason = "its arguments, or Python values that it reads, keep changing"
        try:
            if self.attempts <= 6 + self.calls // 500:
                recordings[:] = [self.record(args, kwargs, tensors, floats), *recordings[:3]]
                return recordings[0].replay(tensors, floats)
        except Changed as change:  # which is fine now and then: an optimizer's first step creates its state
            if self.attempts < 6 + self.calls // 500:
                return self.function(*args, **kwargs)
            reason = str(change)
        except Unrecordable as error:
            reason = str(error)
        name = self.function.__name__
        advice = f"For the speed, move that out of `{name}`, and pass in tensors, floats or flags."
        print(f"warning: --compile leaves `{name}` uncompiled, because {reason}. {advice}", file=sys.stderr)
        self.eager = True
        return self.function(*args, **kwargs)

    def record(self, args: tuple, kwargs: dict, tensors: list[Tensor], floats: list[float]) -> Recording:
        watch = Watch(self.function, *args, *kwargs.values())
        fresh = [not (optimizer.state or isinstance(optimizer, torch.optim.SGD)) for optimizer in watch.optimizers]
        if self.calls == 1 and fresh and all(fresh):  # finding this out by recording takes half a second
            raise Changed("its optimizers have yet to create their state")
        try:
            return Recording(self.function, args, kwargs, tensors, floats, watch, fixed_floats=False)
        except Changed:
            raise
        except Unrecordable:  # perhaps Python needs a float's value, as in `if noise > 0`
            return Recording(self.function, args, kwargs, tensors, floats, watch, fixed_floats=True)


class Changed(Unrecordable):
    """The function changed Python's state."""


def split(values: tuple, kind: list, tensors: list[Tensor], floats: list[float]) -> None:
    """Sort arguments into the recording's inputs, and `kind`: all else about them, for which a recording is made."""
    for value in values:
        if type(value) is Tensor and not value.requires_grad:
            tensors.append(value.contiguous())
            kind += value.shape, value.dtype, value.is_cpu
        elif isinstance(value, float):
            floats.append(value)
            kind.append(float)
        elif isinstance(value, tuple):
            kind += type(value), len(value)
            split(value, kind, tensors, floats)
        else:
            kind.append((type(value), value) if isinstance(value, CONSTANTS) else id(value))


def joined(value: Any, tensors: Iterator, floats: Iterator) -> Any:
    """The inverse of `split`, with other tensors and floats."""
    if type(value) is Tensor and not value.requires_grad:
        return next(tensors)
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)([joined(item, tensors, floats) for item in value])
    return next(floats) if isinstance(value, float) else value


# Finding the Python state that a function can reach.

CONSTANTS = (type(None), int, float, str, bytes, range, np.number, np.bool_, enum.Enum, torch.dtype, torch.device)
PURE = {"torch", "builtins", "math", "operator", "_operator", "functools", "_functools", "itertools", "typing", "abc"}
PURE |= {"collections", "contextlib", "types"}
IMPURE_BUILTINS = {"print", "input", "open", "eval", "exec", "globals", "breakpoint", "__import__"}
IMPURE_IN_TORCH = {"manual_seed", "set_rng_state", "save", "load", "Generator"}
HOOKS = ["_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks"]
MODULE_INTERNALS = vars(nn.Module()).keys() - {"training"}
NEVER_IMPLICIT = {"__init__", "__post_init__", "__new__", "__repr__", "__eq__", "__getnewargs__", "__replace__"}
NEVER_IMPLICIT |= {"__annotate_func__", "__annotate__"}


Field = namedtuple("Field", "field")  # for the type of a NamedTuple's fields, which has no public name


class Cell:
    """A closure's variable, as a container of one item."""

    def __init__(self, cell: types.CellType) -> None:
        self.cell = cell

    def __len__(self) -> int:
        return 1

    def __getitem__(self, _: int) -> Any:
        return self.cell.cell_contents


def is_pure(module: str | None) -> bool:
    """Whether this library's results follow from its arguments, so that its code need not be read."""
    return (module or "").partition(".")[0] in PURE


def instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from instructions(constant)


class Watch:
    """All that the user's code can reach from some values, found by reading its bytecode, so also on paths not taken.

    An attribute counts as reached if any of that code names it. Anything whose state cannot be compared is refused.
    """

    def __init__(self, *roots: Any) -> None:
        self.read: set[str] = set()  # attributes that the code reads or writes; "*" if it computes their names
        self.called: set[str] = set()  # attributes that it only calls
        known = -1
        while known < (known := len(self.read) + len(self.called)):
            self.seen: dict[int, Any] = {}
            self.slots: list[tuple[Any, Any, Any]] = []  # a container, a key, and the value there
            self.containers: list[Any] = []
            self.tensors: list[Tensor] = []
            self.optimizers: list[torch.optim.Optimizer] = []
            self.classes: dict[int, type] = {}
            for root in roots:
                self.visit_argument(root)
            for name in HOOKS:
                self.visit(getattr(nn.modules.module, f"_global{name}"), "a global hook")
        by_value = [slot for slot in self.slots if isinstance(slot[2], float | int | str)]
        by_identity = [slot for slot in self.slots if not isinstance(slot[2], float | int | str)]
        self.by_value, self.by_identity = (
            [[s[i] for s in slots] for i in range(3)] for slots in (by_value, by_identity)
        )
        self.lengths = list(map(len, self.containers))
        self.addresses = list(map(Tensor.data_ptr, self.tensors))
        self.parameters = [tensor for tensor in self.tensors if isinstance(tensor, nn.Parameter)]
        self.settings = list(map(PARAMETER_SETTINGS, self.parameters))

    def holds(self, gradients: bool = True) -> bool:
        """Whether all is as it was found. This runs at every call, so its loops are those of `map`."""
        (containers, keys, values), (holders, names, objects) = self.by_value, self.by_identity
        try:
            return (
                list(map(len, self.containers)) == self.lengths
                and all(map(operator.is_, map(operator.getitem, holders, names, strict=True), objects, strict=True))
                and list(map(operator.getitem, containers, keys, strict=True)) == values
                and list(map(Tensor.data_ptr, self.tensors)) == self.addresses
                and (not gradients or list(map(PARAMETER_SETTINGS, self.parameters)) == self.settings)
            )
        except LookupError, RuntimeError, ValueError:  # a key has gone, or a number has become an array
            return False

    def visit_argument(self, value: Any) -> None:
        if isinstance(value, tuple):
            self.visit_class(type(value))
            for item in value:
                self.visit_argument(item)
        elif type(value) is not Tensor or value.requires_grad:
            self.visit(value, "an argument")

    def watch(self, container: Any, keys: Any, name: str = "") -> None:
        self.containers.append(container)
        for key in list(keys):
            self.slots.append((container, key, container[key]))
            self.visit(container[key], name or f"`{key}`")

    def named(self, namespace: Any) -> list[str]:
        """Those of these attributes that the code may use."""
        callables = {key for key in self.called & namespace.keys() if not isinstance(namespace[key], CONSTANTS)}
        return [key for key in namespace if key in self.read or key in callables or "*" in self.read]

    def visit(self, value: Any, name: str) -> None:
        if isinstance(value, CONSTANTS + (np.ufunc,)) or id(value) in self.seen:
            return
        self.seen[id(value)] = value
        if type(value) in (Tensor, nn.Parameter):
            self.tensors.append(value)
            self.visit((value._backward_hooks, value._post_accumulate_grad_hooks), name)
        elif isinstance(value, tuple | frozenset):
            for item in value:
                self.visit(item, name)
        elif type(value) in (list, deque):
            self.watch(value, range(len(value)), name)
        elif type(value) in (dict, OrderedDict, defaultdict):
            self.watch(value, value, name)
        elif isinstance(value, types.FunctionType):
            self.visit_function(value)
        elif isinstance(value, types.MethodType):
            self.visit((value.__func__, value.__self__), name)
        elif isinstance(value, functools.partial):
            self.visit((value.func, value.args, value.keywords), name)
        elif isinstance(value, property):
            self.visit((value.fget, value.fset), name)
        elif isinstance(value, staticmethod | classmethod):
            self.visit(value.__func__, name)
        elif isinstance(value, types.BuiltinFunctionType):
            if not isinstance(value.__self__, types.ModuleType | None):
                self.visit(value.__self__, name)
            elif not is_pure(value.__module__):
                raise Unrecordable(f"it uses {name}")
        elif isinstance(value, types.ModuleType):
            if is_pure(value.__name__):
                if value is torch and (impure := IMPURE_IN_TORCH.intersection(self.read | self.called)):
                    raise Unrecordable(f"it uses `{min(impure)}` of torch")
            elif value is np and "random" in self.read:  # which NumPy imports only once it is used
                raise Unrecordable("it uses `np.random`")
            else:
                self.watch(vars(value), self.named(vars(value)))
        elif isinstance(value, type):
            self.called |= {"__init__", "__post_init__", "__new__"}
            self.visit_class(value)
        elif not isinstance(value, (torch.memory_format, type(Field.field))):
            self.visit_object(value, name)

    def visit_function(self, function: types.FunctionType) -> None:
        if is_pure(function.__globals__.get("__name__")):  # but a decorator, such as no_grad, holds the user's code
            self.visit(getattr(function, "__wrapped__", None), "a decorated function")
            return
        names = set()
        for step in instructions(function.__code__):
            if step.opname == "IMPORT_NAME":
                raise Unrecordable(f"it imports `{step.argval}`")
            if step.opname.endswith("_GLOBAL"):
                names.add(step.argval)
            elif "NULL|self" in step.argrepr:  # how `dis` marks an attribute that is loaded to be called
                self.called.add(step.argval)
            elif step.opname.endswith("_ATTR"):
                self.read.add(step.argval)
        if names & {"getattr", "hasattr", "setattr", "vars", "attrgetter"} or self.read & {"__dict__", "attrgetter"}:
            self.read.add("*")
        self.watch(function.__globals__, sorted(names & function.__globals__.keys()))
        if impure := names & IMPURE_BUILTINS:
            raise Unrecordable(f"it uses `{min(impure)}`")
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            if name != "__class__":  # of super(), and already visited
                self.watch(Cell(cell), [0], f"`{name}`")
        self.watch(vars(function), self.named(vars(function)))
        self.visit((function.__defaults__, function.__kwdefaults__), "a default argument")

    def visit_class(self, cls: type) -> None:
        inherited = {key for base in cls.__mro__ if is_pure(base.__module__) for key in vars(base)}
        for base in cls.__mro__:
            if (
                not is_pure(base.__module__)
                and id(vars(base)) not in self.classes
                and base not in self.classes.values()
            ):
                namespace = vars(base)
                self.classes[id(namespace)] = base
                methods = [key for key in namespace if isinstance(namespace[key], types.FunctionType)]
                implicit = {key for key in methods if key in inherited or key.startswith("__")} - NEVER_IMPLICIT
                self.watch(namespace, sorted(implicit | {key for key in self.named(namespace) if key[:2] != "__"}))

    def visit_object(self, value: Any, name: str) -> None:
        cls = type(value)
        plain = cls is types.SimpleNamespace or cls.__basicsize__ == Cell.__basicsize__
        if not (plain and hasattr(value, "__dict__")):
            raise Unrecordable(f"it uses {name}, a {cls.__name__}")
        self.visit_class(cls)
        fields = vars(value)
        from_torch = any(base.__module__.startswith("torch.") and base is not nn.Module for base in cls.__mro__)
        keys = list(fields) if from_torch else self.named(fields)
        if isinstance(value, nn.Module):
            keys = ["training", *(key for key in keys if key not in MODULE_INTERNALS and key != "training")]
            for key in ["_parameters", "_buffers", "_modules", *HOOKS]:
                self.watch(fields[key], fields[key])
            keys += ["forward"] * ("forward" in fields)
        elif isinstance(value, torch.optim.Optimizer):
            self.optimizers.append(value)
            for group in value.param_groups:  # the rate is one of the recording's inputs
                self.seen[id(group)] = group
                self.watch(group, [key for key in group if key != "lr" or isinstance(group["lr"], Tensor)])
        self.watch(fields, keys)

    @contextmanager
    def undone(self) -> Iterator[None]:
        """Afterwards put back all that has been changed meanwhile, and torch's generators."""
        tensors = [
            (t, t.data, t.detach().clone(), t.requires_grad, t.grad if t.is_leaf else None) for t in self.tensors
        ]
        contents = [(c, dict(c) if hasattr(c, "keys") else [c[i] for i in range(len(c))]) for c in self.containers]
        try:
            with torch.random.fork_rng(devices={tensor.device for tensor in self.tensors if tensor.is_cuda}):
                yield
        finally:
            for tensor, memory, values, requires_grad, grad in tensors:
                tensor.data = memory if torch.equal(memory, values) else memory.copy_(values)
                if tensor.is_leaf:
                    tensor.requires_grad, tensor.grad = requires_grad, grad
            for container, content in contents:
                self.put_back(container, content)

    def put_back(self, container: Any, content: Any) -> None:
        if isinstance(container, Cell):
            container.cell.cell_contents = content[0]
        elif isinstance(content, list):
            container.clear()
            container.extend(content)
        elif cls := self.classes.get(id(container)):
            for key in container.keys() - content.keys():
                delattr(cls, key)
            for key in [key for key in content if container.get(key) is not content[key]]:
                setattr(cls, key, content[key])
        else:
            for key in container.keys() - content.keys():
                del container[key]
            container.update(content)


PARAMETER_SETTINGS = operator.attrgetter("requires_grad", "_backward_hooks")


# Recording.


class ScalarsStayTensors(TorchFunctionMode):
    """Lets torch.optim compute with its step count and its rate as tensors, where it would use Python's numbers."""

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if func is Tensor.item and sys._getframe(1).f_code.co_name == "_get_value":
            return args[0].double()
        if name in ("tolist", "numpy", "__array__", "data_ptr", "__repr__"):
            raise Unrecordable("it reads a tensor's values into Python")
        for keyword in ("alpha", "value") if name.rstrip("_") in ("add", "sub", "addcmul", "addcdiv") else ():
            if isinstance(kwargs.get(keyword), Tensor):
                args = (args[0], kwargs.pop(keyword) * args[1], *args[2:])
        return func(*args, **kwargs)


class NoReadingBack(TorchDispatchMode):
    """Refuses the operations by which a tensor's values could steer Python."""

    def __torch_dispatch__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is aten.index.Tensor:
            steers = any(index is not None and index.dtype in (torch.bool, torch.uint8) for index in args[1])
        else:
            steers = torch.Tag.data_dependent_output in func.tags or torch.Tag.dynamic_output_shape in func.tags
        if steers:
            raise Unrecordable("it reads a tensor's values into Python, as `.item()`, `if` and indexing by a mask do")
        return func(*args, **(kwargs or {}))


class Recording:
    """One path through a function, compiled. Making it changes nothing."""

    def __init__(
        self,
        function: Callable,
        args: tuple,
        kwargs: dict,
        tensors: list[Tensor],
        floats: list[float],
        watch: Watch,
        fixed_floats: bool,
    ) -> None:
        self.watch, self.fixed = watch, floats if fixed_floats else None
        groups = [group for optimizer in watch.optimizers for group in optimizer.param_groups]
        self.rated = [group for group in groups if not isinstance(group["lr"], Tensor)]
        self.numbers = np.array([0.0, *floats, *(group["lr"] for group in self.rated)])  # never empty
        device = next((tensor.device for tensor in [*tensors, *watch.tensors] if not tensor.is_cpu), "cpu")
        inputs = [*(tensor.clone() for tensor in tensors), torch.tensor(self.numbers, device=device)]
        learners = [tensor for tensor in watch.tensors if tensor.requires_grad and tensor.is_leaf]
        stale = [torch.zeros_like(tensor) for tensor in learners]
        self.gradients = False

        def traced(*_: Tensor) -> list[Tensor]:
            """It uses the tensors themselves, which make_fx recognises as its inputs."""
            numbers = inputs[-1].unbind()[1:]
            given = joined((args, tuple(kwargs.values())), iter(inputs), iter(self.fixed or numbers))
            rates = list(zip(self.rated, numbers[len(floats) :], strict=True))
            for tensor, grad in zip(learners, stale, strict=True):
                tensor.grad = grad
            versions = [tensor._version for tensor in learners]
            with unfused(groups, rates), ScalarsStayTensors(), NoReadingBack():
                result = function(*given[0], **dict(zip(kwargs, given[1], strict=True)))
            if not watch.holds():
                raise Changed("it changes Python values, such as a counter, a list or a scheduler")
            for tensor, grad, version in zip(learners, stale, versions, strict=True):
                self.gradients |= tensor.grad is not grad
                if tensor.grad is not grad and tensor.grad is not None and tensor._version == version:
                    raise Unrecordable("it leaves gradients for a later step")
            self.results, self.structure = pytree.tree_flatten(result)
            outputs = [leaf for leaf in self.results if isinstance(leaf, Tensor)]
            if any(output.requires_grad for output in outputs) and not self.gradients:
                raise Unrecordable("it returns a tensor for a later `backward`")
            if any(tensor._version for tensor in inputs):
                raise Changed("it changes one of its arguments in place")
            return [output.detach().clone() for output in outputs]

        with watch.undone():
            try:
                graph = make_fx(traced)(*inputs, *watch.tensors, *stale)
            except Unrecordable:
                raise
            except Exception as error:  # if the fault is the function's own, the eager call will raise it again
                raise Unrecordable(f"recording it failed with {error!r}") from error
            wide = max(map(multiplications, graph.graph.nodes)) >= WIDE
            hoist_scalars(graph.graph)
            used = cleaned(graph, len(inputs))
            if any(used[len(watch.tensors) :]):
                raise Unrecordable("it uses gradients from before the call: begin with `zero_grad`")
            state = [tensor.detach() for tensor, needed in zip(watch.tensors, used, strict=False) if needed]
            self.run = runner(graph, inputs, state, wide)
        for tensor in learners if self.gradients else ():
            tensor.grad = None  # a replay keeps its gradients to itself, and old ones would mislead
        self.shared_numbers = torch.from_numpy(self.numbers)
        self.bare = self.structure.is_leaf() and isinstance(self.results[0], Tensor)

    def holds(self, floats: list[float]) -> bool:
        return (self.fixed is None or self.fixed == floats) and self.watch.holds(self.gradients)

    def replay(self, tensors: list[Tensor], floats: list[float]) -> Any:
        if floats or self.rated:
            self.numbers[1:] = floats + [group["lr"] for group in self.rated]
        outputs = self.run([*tensors, self.shared_numbers])
        if self.bare:
            return outputs[0]
        fresh = iter(outputs)
        return self.structure.unflatten([next(fresh) if isinstance(leaf, Tensor) else leaf for leaf in self.results])


@contextmanager
def unfused(groups: list[dict], rates: list[tuple[dict, Tensor]]) -> Iterator[None]:
    """Have the optimizers spell out their arithmetic for the compiler to fuse, with their rates as tensors."""
    before = [dict(group) for group in groups]
    for group in groups:
        group.update({key: False for key in ("fused", "foreach", "capturable") if key in group})
    for group, rate in rates:
        group["lr"] = rate
    try:
        yield
        if any(group["lr"] is not rate or rate._version for group, rate in rates):
            raise Changed("it sets a learning rate")
    finally:
        for group, old in zip(groups, before, strict=True):
            group.update({key: old[key] for key in ("fused", "foreach", "capturable", "lr") if key in old})


def hoist_scalars(graph: fx.Graph) -> None:
    """Have the optimizers' scalars computed once. Inductor would otherwise compute Adam's βᵗ anew for each weight."""

    def is_scalar(node: fx.Node) -> bool:
        return isinstance(value := node.meta.get("val"), Tensor) and value.ndim == 0 and value.dtype == torch.float64

    for node in [node for node in graph.nodes if is_scalar(node) and node.target is not operator.getitem]:
        if node.op == "call_function" and not all(map(is_scalar, node.users)):
            with graph.inserting_after(node):
                stored = graph.call_function(torch.ops._inductor_test.realize.default, (node,))
            node.replace_all_uses_with(stored, lambda user: user is not stored and not is_scalar(user))  # noqa: B023


def cleaned(module: fx.GraphModule, arguments: int) -> list[bool]:
    """Drop what the compiler has no use for. Of the inputs after the arguments, return which ones are left."""
    graph = module.graph
    for node in reversed(graph.nodes):
        node.meta.clear()
        if getattr(node.target, "namespace", "") == "profiler":
            graph.erase_node(node)
    graph.eliminate_dead_code()
    for node in graph.find_nodes(op="get_attr"):
        if any(user.target is not aten.lift_fresh_copy.default for user in node.users):
            raise Unrecordable("it uses a tensor that is kept where it cannot be watched")
    placeholders = graph.find_nodes(op="placeholder")[arguments:]
    used = [bool(node.users) for node in placeholders]
    for node in placeholders:
        if not node.users:
            graph.erase_node(node)
    graph.set_codegen(fx.graph.CodeGen())
    module.recompile()
    return used


# Compiling.


COMPILED: dict[str, Callable] = {}
WIDE = 2**23  # multiplications in one matrix product, from which oneDNN repays its slower call


def runner(graph: fx.GraphModule, inputs: list[Tensor], state: list[Tensor], wide: bool) -> Callable:
    """A function from the inputs to the outputs, which changes the state in place. Making it may change the state."""
    on_gpu, tensors = inputs[-1].is_cuda, inputs + state
    if not all(tensor.is_cuda if on_gpu else tensor.is_cpu for tensor in tensors):
        raise Unrecordable("its tensors are not all on the CPU or all on a CUDA device, as with an unfused optimizer")
    layouts = [
        (tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.dtype, tensor.device) for tensor in tensors
    ]
    memories = [tensor.untyped_storage().data_ptr() for tensor in tensors]
    constants = [getattr(graph, str(node.target)) for node in graph.graph.find_nodes(op="get_attr")]
    program = graph.code, layouts, list(map(memories.index, memories)), [(c.dtype, c.tolist()) for c in constants]
    machine = torch.__version__, torch.backends.cpu.get_cpu_capability(), torch.get_num_threads()
    key = hashlib.sha256(repr((program, machine)).encode() + Path(__file__).read_bytes()).hexdigest()
    if key not in COMPILED:
        try:
            COMPILED[key] = inductor(graph, tensors, key)
        except Exception as error:
            raise Unrecordable(f"torch's compiler failed with {error!r}") from error
    code = with_onednn(COMPILED[key]) if wide and not on_gpu else COMPILED[key]

    def run(inputs: list[Tensor]) -> list[Tensor]:
        return code(inputs + state)

    return as_cuda_graph(run, inputs) if on_gpu else run


def inductor(graph: fx.GraphModule, tensors: list[Tensor], key: str) -> Callable:
    """Inductor's code for the graph, as a function of one list. A copy on disk spares the next run seconds."""
    from torch._inductor.codecache import PyCodeCache, write_atomic
    from torch._inductor.runtime.cache_dir_utils import cache_dir

    path, on_cpu = Path(cache_dir(), "plainrl", f"{key}.py"), tensors[0].is_cpu
    if path.exists():
        return PyCodeCache.load(path.read_text(encoding="utf-8")).call

    from torch._inductor.compile_fx import compile_fx, compile_fx_inner
    from torch._inductor.decomposition import select_decomp_table

    def signature(module: Any) -> tuple[int, int]:
        return len(module.graph.find_nodes(op="placeholder")), len(module.graph.output_node().args[0])

    def inner(module: fx.GraphModule, *args: Any, **kwargs: Any) -> Any:
        unchanged = signature(module) == expected  # then torch's wrappers around the code have nothing to do
        code = compile_fx_inner(module, *args, **kwargs)
        bare.extend([code] if unchanged else [])
        return code

    expected = signature(graph)
    bare: list[Any] = []
    # The pattern matcher of torch 2.13 drops the alpha of `(a @ b).add(c, alpha=…)`, and so spoils weight decay.
    options = {"cpp_wrapper": on_cpu, "size_asserts": False, "pattern_matcher": False}
    rules: Any = select_decomp_table() | ({aten.addmm.default: one_row, aten.mm.default: few_columns} if on_cpu else {})
    with torch.no_grad():
        wrapped: Any = compile_fx(graph, list(tensors), inner, options, rules)
    if not (bare and on_cpu):
        return torch.no_grad()(lambda inputs: wrapped(*inputs))
    if not bare[0].constants:
        write_atomic(str(path), bare[0].source_code, make_dirs=True, encode_utf_8=True)
    return bare[0].current_callable


def one_row(bias: Tensor, x: Tensor, weight: Tensor, beta: float = 1, alpha: float = 1) -> Any:
    """A small layer on a single state, as in acting, is faster as a fused loop than as a call of a library."""
    if len(x) > 1 or weight.numel() > 2**17:
        return NotImplemented
    return beta * bias + alpha * (x[:, :, None] * weight).sum(dim=1)


def few_columns(a: Tensor, b: Tensor) -> Any:
    """A product with very few columns, such as the first layer's gradient, is faster as one with very few rows."""
    return (b.T @ a.T).T if 1 < b.shape[1] <= 8 < a.shape[0] else NotImplemented


def multiplications(node: Any) -> int:
    if node.target not in (aten.mm.default, aten.addmm.default):
        return 0
    return node.meta["val"].numel() * node.args[-1].meta["val"].shape[0]


def onednn_is_faster() -> bool:
    return torch.cpu._is_avx512_bf16_supported() and not torch.cpu._is_amx_tile_supported()


def with_onednn(function: Callable) -> Callable:
    """On AMD's recent CPUs, oneDNN multiplies matrices twice as fast as torch's default library does.

    Permitting bfloat16 is what makes torch call it, and without AMX it then still computes in float32.
    """
    if not onednn_is_faster():
        return function
    return torch.backends.mkldnn.flags(enabled=True, allow_tf32=None, fp32_precision="bf16")(function)


def as_cuda_graph(run: Callable, inputs: list[Tensor]) -> Callable:
    """The same function as one launch on the GPU. A CUDA graph reads and writes the same memory each time."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(inputs[-1].device)
    stream.wait_stream(torch.cuda.current_stream(stream.device))
    with torch.cuda.stream(stream):
        for _ in range(3):  # loads and tunes the kernels, which a capture must not do
            run(inputs)
    with torch.cuda.graph(graph, stream=stream):
        outputs = run(inputs)
    torch.cuda.current_stream(stream.device).wait_stream(stream)

    def replay(new: list[Tensor]) -> list[Tensor]:
        for place, tensor in zip(inputs, new, strict=True):
            place.copy_(tensor)
        graph.replay()
        return [output.clone() for output in outputs]

    replay.state = run  # type: ignore[attr-defined]  # which keeps the graph's memory alive
    return replay
