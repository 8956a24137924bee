"""Timing fresh, pinned processes that take turns."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).parents[1]
Samples = list[dict[str, float]]
Entries = dict[str, tuple[str, dict]]  # for each contestant, its kind and its options, as contestants.py takes them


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


def interleaved(work: str, entries: Entries, rounds: int, **variables: str) -> dict[str, Samples]:
    samples: dict[str, Samples] = {name: [] for name in entries}
    for _ in range(rounds):
        for name, (kind, options) in entries.items():
            samples[name].append(measure(kind, work, options, **variables))
    return samples


def middle(samples: Samples, key: str = "rate") -> float:
    return median(sample[key] for sample in samples)


def spread(samples: Samples, key: str = "rate", form: str = ",.0f") -> str:
    values = [sample[key] for sample in samples]
    return f"{median(values):{form}}" + f" ({min(values):{form}}–{max(values):{form}})" * (len(values) > 1)
