"""What the experiments share: their folders, and running the real scripts over seeds."""

import shlex
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from benchmarks.runs import processes
from per_dqn import ReplayBuffer
from plainrl.grid import jobs
from plainrl.results import Run
from plainrl.run import run

ROOT = Path(__file__).parents[1]
torch.set_num_threads(1)


def run_all[Label](name: str, commands: dict[Label, str], seeds: int) -> dict[Label, list[Run]]:
    """Run each labelled command with seeds 1, 2, … through `plainrl run`. Finished runs are reused.

    The claims are about the lectures' plain algorithms, so the runs have no running statistics.
    """
    folder, numbers = ROOT / "runs/experiments" / name, list(range(1, seeds + 1))
    grids = {
        label: jobs([[*shlex.split(command), "--no-normalize"]], numbers, folder) for label, command in commands.items()
    }
    with processes(None) as pool:
        list(pool.map(run, {job.folder: job.command for grid in grids.values() for job in grid}.values()))
    return {label: [Run.read(job.folder) for job in grid] for label, grid in grids.items()}


def buffer_of(rewards: list[int]) -> ReplayBuffer:
    """A full prioritized buffer of transitions with these rewards, each of which ends its episode."""
    buffer = ReplayBuffer(len(rewards), np.zeros(1, np.float32), np.array(0), "cpu")
    for reward in rewards:
        buffer.add(1, 0, reward, 1, True)
    return buffer


def save(figure: Figure, name: str) -> None:
    figure.savefig(path := ROOT / f"docs/figures/{name}.png")
    print(f"the figure is {path}")
