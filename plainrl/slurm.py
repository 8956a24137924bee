"""Runs as one Slurm array job. A task that is pre-empted or runs out of time is requeued, and resumes."""

import subprocess
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import submitit
from tqdm import tqdm

from plainrl import Refusal
from plainrl.grid import Job, Outcome
from plainrl.run import run

POLL_SECONDS = 15
TRIES = 20  # a busy controller can fail to answer for minutes


class Task(submitit.helpers.Checkpointable):
    """Being Checkpointable makes submitit requeue the task after a timeout. The run keeps its own checkpoints."""

    def __call__(self, job: Job, frequency: int | None) -> None:
        job.require_same_code()
        run(job.command, checkpoint_frequency=frequency)


def queue() -> set[str]:
    """The ids of the user's tasks that wait or run, in hidden partitions too."""
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
    for _ in range(TRIES):
        try:
            answer = subprocess.run(command, capture_output=True, text=True)
        except FileNotFoundError:
            raise Refusal("--slurm needs Slurm's squeue, which is not on the PATH") from None
        if answer.returncode == 0:
            return set(answer.stdout.split())
        tqdm.write(f"squeue failed, and is tried again in {POLL_SECONDS} seconds: {answer.stderr.strip()}")
        time.sleep(POLL_SECONDS)
    raise ChildProcessError(f"squeue failed {TRIES} times: any runs that were sent go on, so launch again later")


def record(job: Job) -> Path:
    """The file that holds the id of the run's latest task, by which a later launch finds that task in the queue."""
    return job.folder.parent / "slurm-logs" / f"{job.folder.name}.task"


def run_on_slurm(
    waiting: list[Job], workers: int | None, frequency: int | None, settings: dict[str, str]
) -> Generator[list[Outcome]]:
    """Yield, after each look at the queue, the runs that have left it."""
    others: dict[str, Any] = dict(settings)
    minutes = others.pop("time", "60")  # submitit needs it as a number, to tell a timeout from a pre-emption
    if not minutes.isdigit() or int(minutes) < 3:
        raise Refusal(f"--slurm time must be a number of minutes, 3 or more, not {minutes}")
    if not waiting:
        return
    logs = record(waiting[0]).parent
    queued = queue()
    new = [job for job in waiting if not (record(job).exists() and record(job).read_text() in queued)]
    if new:
        executor = submitit.SlurmExecutor(logs, max_num_timeout=1000)
        executor.update_parameters(
            job_name="plainrl",
            time=int(minutes),
            array_parallelism=workers or len(new),
            stderr_to_stdout=True,
            additional_parameters=others,
        )
        tasks = executor.map_array(Task(), new, [frequency] * len(new))
        for job, task in zip(new, tasks, strict=True):
            record(job).write_text(task.job_id)
    with tqdm.external_write_mode():
        print(f"sent {len(new)} runs to Slurm, where {len(waiting) - len(new)} were already queued or running")
        print(f"they log to {logs}, and go on if you stop waiting", flush=True)

    running = {record(job).read_text(): job for job in waiting}
    while running:
        time.sleep(POLL_SECONDS)
        yield [outcome(running.pop(task_id), task_id) for task_id in sorted(running.keys() - queue())]


def outcome(job: Job, task_id: str) -> Outcome:
    if (job.folder / "result.json").exists():
        return job, True, f"finished {job.folder}"
    return (
        job,
        False,
        submitit.SlurmJob(record(job).parent, task_id).stdout() or f"task {task_id} ended before it began",
    )
