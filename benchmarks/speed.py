"""plainrl, Stable-Baselines3 and SBX on the same work: python -m benchmarks.speed

Needs Linux, a quiet machine, and pip install -e ".[envs,peers]". Each measurement is a fresh process pinned to one
core, and the contestants take turns, so that a slow spell of the machine falls on all of them.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any, Literal, get_args

import tyro

from benchmarks.contestants import WORKS

ROOT = Path(__file__).parents[1]
PEERS = {"SB3": {"library": "stable_baselines3"}, "SBX": {"library": "sbx"}}
VECTOR_WORKS = tuple(name for name, work in WORKS.items() if not work.atari)
Part = Literal["peers", "variants", "commands", "pixels"]
Samples = list[dict[str, float]]


def pinned(*words: Any, status: int = 0, **variables: Any) -> tuple[str, float]:
    """Run Python on one core. Return the last line that it printed, and the seconds that it took."""
    command = ["taskset", "-c", str(max(os.sched_getaffinity(0))), sys.executable, *map(str, words)]
    env = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(ROOT)} | variables
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        done = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True)
        seconds = time.perf_counter() - started
    if done.returncode != status:
        raise RuntimeError(done.stdout + done.stderr)
    return done.stdout.strip().rpartition("\n")[2], seconds


def measure(kind: str, work: str, options: dict[str, Any], **variables: Any) -> dict[str, float]:
    line, seconds = pinned("-m", "benchmarks.contestants", kind, work, json.dumps(options), **variables)
    return json.loads(line) | {"seconds": seconds}


def interleaved(work: str, entries: dict[str, tuple[str, dict]], rounds: int, **variables: str) -> dict[str, Samples]:
    samples: dict[str, Samples] = {name: [] for name in entries}
    for _ in range(rounds):
        for name, (kind, options) in entries.items():
            samples[name].append(measure(kind, work, options, **variables))
    return samples


def middle(samples: Samples, key: str = "rate") -> float:
    return median(sample[key] for sample in samples)


def spread(samples: Samples, key: str = "rate", form: str = ",.0f") -> str:
    values = [sample[key] for sample in samples]
    return f"{median(values):{form}} ({min(values):{form}}–{max(values):{form}})"


def row(*cells: Any, header: bool = False) -> None:
    print(
        "\n" * header + "| " + " | ".join(map(str, cells)) + " |" + ("\n|" + "---|" * len(cells)) * header, flush=True
    )


def against_peers(works: tuple[str, ...], rounds: int) -> None:
    entries: dict[str, tuple[str, dict]] = {"plainrl": ("ours", {}), "`--compile`": ("ours", {"compile": True})}
    entries |= {name: ("peer", options) for name, options in PEERS.items()} | {"products": ("products", {})}
    row("Work", "Contestant", "Steps/s", "× SB3", "× SBX", "Of the limit", "Start-up, s", "Peak MB", header=True)
    for work in works:
        with tempfile.TemporaryDirectory() as cache:
            cold = measure("ours", work, {"compile": True}, TORCHINDUCTOR_CACHE_DIR=cache)["start_up"]
            samples = interleaved(work, entries, rounds, TORCHINDUCTOR_CACHE_DIR=cache)
        limit = middle(samples.pop("products"))
        for name, runs in samples.items():
            ratios = [f"{middle(runs) / middle(samples[peer]):.2f}" for peer in PEERS]
            start_up = f"{middle(runs, 'start_up'):.1f}" + f"; first time {cold:.0f}" * (name == "`--compile`")
            memory = f"{middle(runs, 'megabytes'):.0f}"
            row(WORKS[work].env_id, name, spread(runs), *ratios, f"{middle(runs) / limit:.0%}", start_up, memory)


def variants(rounds: int) -> None:
    full = {"buffer_size": 10**6, "full": True}
    entries = {"dqn, a full buffer of 100,000": ("ours", {"full": True})}
    entries |= {name: ("ours", full | {"script": name}) for name in ("dqn", "double_dqn", "nstep_dqn", "per_dqn")}
    samples = interleaved("cartpole", entries, rounds)
    row("With a full buffer of a million", "Steps/s", "× dqn", "Peak MB", header=True)
    for name, runs in samples.items():
        row(name, spread(runs), f"{middle(runs) / middle(samples['dqn']):.2f}", f"{middle(runs, 'megabytes'):.0f}")


def whole_commands(rounds: int) -> None:
    row("Task", "Contestant", "Seconds", "× plainrl's", "Mean return", header=True)
    for work, peers in [("cartpole", ["SB3"]), ("pendulum", ["SB3", "SBX"])]:
        samples: dict[str, Samples] = {name: [] for name in ["plainrl", *peers]}
        for _ in range(rounds):
            for name in peers:
                line, seconds = pinned(ROOT / f"{WORKS[work].script}.py")
                samples["plainrl"].append({"score": float(line.split()[2]), "seconds": seconds})
                samples[name].append(measure("zoo", work, PEERS[name]))
        for name, runs in samples.items():
            ratio = middle(runs, "seconds") / middle(samples["plainrl"], "seconds")
            row(
                WORKS[work].env_id, name, spread(runs, "seconds", ".1f"), f"{ratio:.1f}", f"{middle(runs, 'score'):.0f}"
            )


def pixels(rounds: int) -> None:
    entries: dict[str, tuple[str, dict]] = {"plainrl": ("ours", {}), "SB3": ("peer", PEERS["SB3"])}
    samples = interleaved("pong", entries, rounds)
    memory = {name: middle(runs, "megabytes") for name, runs in interleaved("pong_filled", entries, 1).items()}
    row("Pong", "Steps/s", "× SB3", "Peak MB, buffer full", "× SB3", header=True)
    for name, runs in samples.items():
        speed = middle(runs) / middle(samples["SB3"])
        row(name, spread(runs), f"{speed:.2f}", f"{memory[name]:,.0f}", f"{memory[name] / memory['SB3']:.2f}")


def main(
    parts: tuple[Part, ...] = get_args(Part),
    works: tuple[str, ...] = VECTOR_WORKS,
    rounds: int = 3,
) -> None:
    """Print the speed tables in Markdown, as medians with their ranges.

    Args:
        parts: Steady speed beside the peers; the variants beside dqn.py; default commands beside RL Zoo's settings;
            examples/atari.py beside SB3.
        works: Which works the first part runs.
        rounds: How often each contestant runs.
    """
    if "peers" in parts:
        against_peers(works, rounds)
    if "variants" in parts:
        variants(rounds)
    if "commands" in parts:
        whole_commands(rounds)
    if "pixels" in parts:
        pixels(rounds)


if __name__ == "__main__":
    tyro.cli(main)
