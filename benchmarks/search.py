"""Compare the defaults with their neighbours, on seeds that no table reports: python -m benchmarks.search dqn

Runs go to runs/search, and are resumed from there.
"""

import shlex
from pathlib import Path
from typing import Literal

import tyro

from benchmarks.runs import processes, train_and_score
from benchmarks.scores import td3
from benchmarks.tasks import CONTINUOUS, DISCRETE, LONG
from plainrl.grid import jobs
from plainrl.stats import iqm

RUNS, FIRST_SEED = Path(__file__).parents[1] / "runs/search", 2001
DQN = {
    "learning-rate": (0.002, 0.005),
    "gamma": (0.98, 0.993),
    "buffer-size": (10_000, 50_000),
    "target-network-frequency": (20, 200),
    "exploration-fraction": (0.1, 0.4),
}
DDPG = {
    "learning-rate": (0.005, 0.02),
    "actor-learning-rate": (0.0005, 0.003),
    "gamma": (0.96, 0.99),
    "buffer-size": (50_000, 1_000_000),
    "tau": (0.01, 0.06),
    "exploration-noise": (0.1, 0.4),
    "noise-reversion": (0.05, 0.25),
}


def main(
    script: Literal["dqn", "double_dqn", "nstep_dqn", "per_dqn", "ddpg", "td3"],
    /,
    candidates: tuple[str, ...] = (),
    envs: tuple[str, ...] = (),
    seeds: int = 4,
    workers: int | None = None,
) -> None:
    """Print each candidate's interquartile mean on each task, and its seeds' scores.

    Args:
        script: The script whose defaults are compared. td3 is ddpg.py with the manual's diff.
        candidates: Each as one text, such as "gamma 0.99 tau 0.01". By default, the defaults, and each of their
            settings moved down and up.
        envs: Only these of the tasks. HalfCheetah and Hopper run only if they are named.
        seeds: How many seeds each candidate gets on each task.
        workers: How many runs go at once. By default one a core.
    """
    neighbours, tasks = (DQN, DISCRETE) if script.endswith("dqn") else (DDPG, CONTINUOUS + LONG if envs else CONTINUOUS)
    name = td3().removesuffix(".py") if script == "td3" else script
    if unknown := set(envs) - {task.env_id for task in tasks}:
        raise SystemExit(f"error: {script} is not tuned on {', '.join(unknown)}")
    candidates = candidates or ("", *(f"{flag} {value}" for flag, values in neighbours.items() for value in values))
    with processes(workers) as pool:
        for task in [task for task in tasks if task.env_id in envs or not envs]:
            for candidate in candidates:
                flags = [f"--{word}" if word[0].isalpha() else word for word in shlex.split(candidate)]
                grid = jobs([task.command(name) + flags], list(range(FIRST_SEED, FIRST_SEED + seeds)), RUNS)
                scores = [row["score"] for row in pool.map(train_and_score, grid)]
                each = " ".join(f"{score:.4g}" for score in sorted(scores))
                print(f"{task.env_id}, {candidate or 'the defaults'}: {iqm(scores):.4g}, from {each}", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
