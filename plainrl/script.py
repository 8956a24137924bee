"""Loading a script by its path, and reading its command line."""

import functools
import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import tyro

from plainrl import Refusal

NEEDED = ("Args", "Agent", "Refusal", "make_env", "evaluate", "train")


def find(name: str) -> Path:
    """The file of that name, or else the installed script of that name."""
    path = Path(name).expanduser()
    for candidate in (path, Path(__file__).parents[1] / path):
        if candidate.is_file() and candidate.suffix == ".py":
            return candidate.resolve()
    raise Refusal(f"there is no Python script {name}")


def load(path: Path, home: Path | None = None) -> ModuleType:
    """Import the file as it is now. The modules that it imports may lie in `home`, by default its own folder."""
    return executed(path, path.read_bytes(), home or path.parent)


@functools.cache
def executed(path: Path, source: bytes, home: Path) -> ModuleType:
    """Unlike `import`, this writes no __pycache__ into a run's folder."""
    name = f"plainrl_script_{abs(hash((path, source)))}"
    script = module_from_spec(ModuleSpec(name, SourceFileLoader(name, str(path))))
    sys.modules[name], script.__file__ = script, str(path)
    sys.path.insert(0, str(home))  # as `python script.py` does
    exec(compile(source, path, "exec"), vars(script))
    if missing := [name for name in NEEDED if not hasattr(script, name)]:
        raise Refusal(f"{path} lacks {', '.join(missing)}: it must have the shape of dqn.py")
    return script


def is_python(word: str) -> bool:
    return Path(word).name.rstrip("0123456789.") == "python"


def without_python(command: Sequence[str]) -> Sequence[str]:
    return command[1:] if command and is_python(command[0]) else command


def parse(command: Sequence[str]) -> tuple[Path, Any]:
    """The script and the Args of a command such as `dqn.py --seed 2`, with or without `python` before it."""
    if not (command := without_python(command)):
        raise Refusal("name a script after --, as in: -- dqn.py --env-id CartPole-v1")
    path = find(command[0])
    return path, tyro.cli(load(path).Args, prog=path.name, args=command[1:])


def typed(command: Sequence[str], args: Any) -> list[str]:
    """The fields of Args that the command sets itself."""
    words = {re.split("[=.]", word[2:])[0].replace("-", "_") for word in command if word.startswith("--")}
    return [name for name in flags(args) if {name, f"no_{name}"} & words]


def args_from(script: ModuleType, settings: dict[str, Any]) -> Any:
    """The script's Args with saved settings. Those that it has no flag for are left out."""
    known = [field for field in fields(script.Args) if field.name in settings]
    tuples = {field.name: tuple(settings[field.name]) for field in known if isinstance(field.default, tuple)}
    return script.Args(**{field.name: settings[field.name] for field in known} | tuples)


def flags(args: Any) -> dict[str, Any]:
    """The arguments as config.json holds them."""
    return json.loads(json.dumps(asdict(args), default=str))


@contextmanager
def refusals_of(script: ModuleType) -> Iterator[None]:
    """Each script has a Refusal class of its own; raise it as the companion's."""
    try:
        yield
    except script.Refusal as error:
        raise Refusal(str(error)) from error
