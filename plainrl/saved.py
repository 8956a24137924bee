"""Opening the policy in a run's folder, with the code that made it."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import gymnasium as gym
import torch

from plainrl import Refusal, format1
from plainrl.checkpoint import load_verified
from plainrl.script import args_from, find, load, refusals_of


class Policy(NamedTuple):
    script: ModuleType
    args: Any
    env: gym.Env
    agent: Any


def script_of(folder: Path, recorded: Path) -> ModuleType:
    """The folder's own copy. Without one, as in format 1, the file that the run recorded."""
    if (folder / "script.py").is_file():
        return load((folder / "script.py").resolve(), recorded.parent)
    if not recorded.is_file():
        print(f"{recorded} is gone, so looking for {recorded.name}; --script names another file", file=sys.stderr)
    return load(find(str(recorded) if recorded.is_file() else recorded.name))


@contextmanager
def opened(
    folder: Path, best: bool, script: str | None, env_id: str | None, render_mode: str | None = None, **changes: Any
) -> Iterator[Policy]:
    """The run's agent on the CPU, with its latest or its best weights, and an environment for it."""
    file = folder / ("best.pt" if best else "model.pt")
    for path in (folder / "config.json", file):
        if not path.is_file():
            raise Refusal(f"{folder} has no {path.name}: give the folder of a run that has saved one")
    config = json.loads((folder / "config.json").read_text())
    module = load(find(script)) if script else script_of(folder, Path(config["script"]))
    migrate = "network" not in config and not format1.is_old(module)
    settings = config["args"] | ({"env_id": env_id} if env_id else {})
    if settings["env_id"].startswith("<"):
        raise Refusal(f"this run was given the object {settings['env_id']}: say how to build it with --env-id")
    settings = format1.settings(settings) if migrate else settings
    settings |= dict(device="cpu", compile=False, buffer_size=1, **changes)
    if render_mode:
        settings["env_kwargs"] = settings["env_kwargs"] | {"render_mode": render_mode}
    torch.set_num_threads(int(os.environ.get("OMP_NUM_THREADS", 1)))

    with refusals_of(module), module.make_env(args := args_from(module, settings)) as env:
        agent, weights = module.Agent(args, env), load_verified(file)
        if not script and layers(config.get("network", str(agent.model))) != layers(str(agent.model)):
            raise Refusal(
                f"this run's network is not the one that its script builds: give --script a file whose Agent builds "
                f"{config['network']}"
            )
        agent.model.load_state_dict(format1.weights(weights, agent.model) if migrate else weights)
        yield Policy(module, args, env, agent)


def layers(printed: str) -> list[str]:
    """The classes in a printed network, without their arguments, which each version of torch prints differently."""
    return [line.split("): ")[-1].split("(")[0].strip() for line in printed.splitlines()]
