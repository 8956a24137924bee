"""Sorting runs into variants, whose runs differ only in their seeds, and giving each variant a label."""

import ast
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from plainrl.digest import code_digest, digest
from plainrl.results import Run, note

ORDER = ("dqn", "double_dqn", "nstep_dqn", "per_dqn", "ddpg")  # the lectures'; other scripts follow by name
TASK = {"env_id", "env_kwargs", "max_episode_steps"}
INCIDENTAL = ("device", "eval_frequency")  # runs that differ in these are pooled, with a note
NOT_SETTINGS = {"seed", "run_dir", "track", "wandb_project_name", "wandb_entity", *INCIDENTAL, *TASK}

Groups = dict[str, dict[str, list[Run]]]  # by task, then by label


class Version(NamedTuple):
    """What, apart from flags, tells a script's runs apart."""

    code: str | None
    network: str  # its digest, if the same code and flags have made different networks
    place: str  # the folder, if nothing else explains why a seed has had different outcomes


def group(runs: list[Run]) -> Groups:
    """Runs by task, then by label. Wherever a run is left out, or pooled with runs unlike it, a note says so."""
    groups: Groups = {}
    for name, members in sorted(split(runs, task).items()):
        groups[name] = {}
        scripts = split(members, lambda run: run.script)
        for script in sorted(scripts, key=lambda script: ((*ORDER, script).index(script), script)):
            versions = versions_of(scripts[script])
            for version, same_version in versions.items():
                others = [run for key, runs in versions.items() if key != version for run in runs]
                suffix = [f"({version_name(version, same_version, others)})"] if others else []
                for seeds in split(same_version, settings).values():
                    label = " ".join([script, *differences(seeds[0], members), *suffix])
                    while label in groups[name]:
                        label += "'"
                    groups[name][label] = seeds
                    note_pooling(f"{label} on {name}", seeds)
    unsure = [label for name in groups for label, seeds in groups[name].items() if seeds[1:] and not seeds[0].code]
    if unsure:
        note(f"these runs have no script.py, so they are pooled by flags alone: {', '.join(dict.fromkeys(unsure))}")
    return groups


def split[Key: Hashable](runs: Iterable[Run], key: Callable[[Run], Key]) -> dict[Key, list[Run]]:
    parts = defaultdict(list)
    for run in runs:
        parts[key(run)].append(run)
    return parts


def task(run: Run) -> str:
    """The environment, with whatever changes what its scores mean."""
    kwargs = [f"{name}={literal(str(text))}" for name, text in sorted(run.args.get("env_kwargs", {}).items())]
    limit = [f"limit={run.args['max_episode_steps']}"] if run.args.get("max_episode_steps") else []
    return " ".join([run.args["env_id"], *kwargs, *limit])


def literal(text: str) -> Any:
    """One spelling for each value, so that false is False and .50 is 0.5."""
    try:
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false", "none") else text)
    except ValueError, SyntaxError:
        return text


def settings(run: Run) -> str:
    return json.dumps({key: value for key, value in run.args.items() if key not in NOT_SETTINGS}, sort_keys=True)


def differences(run: Run, members: list[Run]) -> list[str]:
    """The run's settings in which its script's runs differ, or which another script's runs never share."""
    shown = []
    for key in sorted(run.args.keys() - NOT_SETTINGS):
        values = defaultdict(list)
        for other in members:
            if key in other.args or (other.script, other.code) == (run.script, run.code):
                values[other.script].append(other.args.get(key))
        own = run.args[key]
        if any(value != own for value in values[run.script]) or any(own not in used for used in values.values()):
            shown.append(f"{key}={own}")
    return shown


def versions_of(runs: list[Run]) -> dict[Version, list[Run]]:
    """One script's runs by version, without the runs that only repeat another."""
    variants = split(runs, lambda run: (run.code, settings(run), run.network))
    networks_differ = len({key[:2] for key in variants}) < len(variants)
    versions: dict[Version, list[Run]] = defaultdict(list)
    for (code, _, network), seeds in variants.items():
        for place, members in places(without_repeats(seeds)).items():
            versions[Version(code, digest(network) if networks_differ else "", place)] += members
    return versions


def without_repeats(runs: list[Run]) -> list[Run]:
    """A seed that was run twice with one outcome counts once, by the run that got furthest."""
    kept: list[Run] = []
    for run in sorted(runs, key=lambda run: (run.result is None, -len(run.rows))):
        if twin := next((other for other in kept if repeats(run, other)), None):
            note(f"{run.folder} repeats seed {run.args['seed']} of {twin.folder}, so only the latter counts")
        else:
            kept.append(run)
    return kept


def repeats(run: Run, other: Run) -> bool:
    """Whether the two have one seed, and agree as far as both have come."""
    if run.args["seed"] != other.args["seed"]:
        return False
    for column in ("episode_return", "loss", "eval_return_mean"):
        (x, y), (other_x, other_y) = run.curve(column), other.curve(column)
        _, here, there = np.intersect1d(x, other_x, return_indices=True)
        same_episodes = column != "episode_return" or len(here) == min(len(x), len(other_x))
        if not (same_episodes and np.allclose(y[here], other_y[there], rtol=1e-9, atol=0)):
            return False
    return True


def places(runs: list[Run]) -> dict[str, list[Run]]:
    """Where a seed has had n outcomes, something that no run records has changed. Look for n folders that part them."""
    outcomes = most_outcomes(runs)
    for depth in range(max(len(run.folder.parts) for run in runs) + 1):
        parts = split(runs, lambda run: "/".join(run.folder.parts[:depth]))  # noqa: B023
        if len(parts) == outcomes and all(most_outcomes(part) == 1 for part in parts.values()):
            if outcomes > 1:
                note(f"one seed has different outcomes in {' and '.join(parts)}, so their runs are kept apart")
            return parts
    return {"": runs}


def most_outcomes(runs: list[Run]) -> int:
    return max(Counter(run.args["seed"] for run in runs).values())


def version_name(version: Version, runs: list[Run], others: list[Run]) -> str:
    """The name of a folder that holds all of this version's runs and no other's, or else what is known of its code."""
    first = runs[0]
    for part in first.folder.parts:
        generated = (
            part == ".." or part == first.folder.anchor or f"{first.script}_" in part and part == first.folder.name
        )
        if not generated and all((part in run.folder.parts) == (run in runs) for run in runs + others):
            return part
    names = []
    if any(other.code != version.code for other in others):
        names.append(f"code {version.code or 'unknown'}")
        with suppress(OSError, SyntaxError, ValueError):
            names = ["current code"] if code_digest(first.source) == version.code else names
    name = ", ".join(filter(None, [*names, version.network and f"network {version.network}", version.place]))
    if name:
        note(f"{first.script} ({name}) is the version that made {first.folder}")
    return name or "elsewhere"


def note_pooling(label: str, runs: list[Run]) -> None:
    for key in INCIDENTAL:
        if len({run.args.get(key) for run in runs}) > 1:
            note(f"the runs of {label} are pooled although they differ in {key}")
    for seed, same in split(runs, lambda run: run.args["seed"]).items():
        if len(same) > 1:
            folders = " and ".join(str(run.folder) for run in same)
            note(f"seed {seed} of {label} has different outcomes in {folders}, and each of them counts")
