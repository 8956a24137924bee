"""Training and scoring many short runs, in processes that each import torch once."""

import shlex
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import fmean
from typing import Any

from benchmarks.rescaled import REWARD_FACTORS
from benchmarks.tasks import episodes
from plainrl.grid import Job
from plainrl.play import score
from plainrl.results import Run
from plainrl.run import run


def processes(workers: int | None) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(workers, mp_context=get_context("spawn"))


def train_and_score(job: Job, also_best: bool = False) -> dict[str, Any]:
    """Finish the run, unless it has finished already, and score its final policy, and best.pt if asked."""
    job.require_same_code()
    run(job.command)
    done = Run.read(job.folder)
    assert done.result
    env_id, (steps, returns) = done.args["env_id"], done.curve("eval_return_mean")
    final = score(job.folder, episodes(env_id))["eval_return_mean"] / REWARD_FACTORS.get(env_id.partition(":")[2], 1)
    flags = [word for word in job.command[1:] if not word.startswith(("--seed=", "--run-dir="))]
    row = dict(env_id=env_id, script=done.script, flags=shlex.join(flags), seed=done.args["seed"], steps=job.steps)
    if also_best:  # the first episodes are those by which the run chose it, and would flatter it
        chose = done.args["eval_episodes"]
        row["best"] = fmean(score(job.folder, chose + episodes(env_id), best=True)["eval_returns"][chose:])
    curve = " ".join(f"{x:.0f}:{y:g}" for x, y in zip(steps, returns.round(2), strict=True))
    return row | dict(score=final, seconds=done.result["train_seconds"], curve=curve)
