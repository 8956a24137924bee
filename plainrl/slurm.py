"""Runs as one Slurm array job. A task that is pre-empted or runs out of time is requeued, and resumes."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import submitit

from plainrl import Refusal
from plainrl.grid import Job
from plainrl.launch import Outcome
from plainrl.run import run

POLL_SECONDS = 15


class Task(submitit.helpers.Checkpointable):
    """Being Checkpointable makes submitit requeue the task after a timeout. The run keeps its own checkpoints."""

    def __call__(self, command: list[str], frequency: int | None) -> None:
        run(command, checkpoint_frequency=frequency)


def queue() -> set[str]:
    """The ids of the user's tasks that wait or run."""
    return set(subprocess.check_output(["squeue", "--me", "--array", "--noheader", "--format=%i"], text=True).split())


def record(job: Job) -> Path:
    """The file that holds the id of the run's latest task, by which a later launch finds that task in the queue."""
    return job.folder.parent / "slurm-logs" / f"{job.folder.name}.task"


def run_on_slurm(
    waiting: list[Job], workers: int | None, frequency: int | None, settings: dict[str, str]
) -> Iterator[Outcome]:
    others: dict[str, Any] = dict(settings)
    minutes = others.pop("time", "60")  # submitit needs it as a number, to tell a timeout from a pre-emption
    if not minutes.isdigit() or int(minutes) < 3:
        raise Refusal(f"--slurm time must be a number of minutes, 3 or more, not {minutes}")
    if not waiting:
        return
    logs = record(waiting[0]).parent
    executor = submitit.SlurmExecutor(logs, max_num_timeout=1000)
    queued = queue()
    new = [job for job in waiting if not (record(job).exists() and record(job).read_text() in queued)]
    if new:
        executor.update_parameters(
            job_name="plainrl",
            time=int(minutes),
            array_parallelism=workers or len(new),
            stderr_to_stdout=True,
            additional_parameters=others,
        )
        tasks = executor.map_array(Task(), [job.command for job in new], [frequency] * len(new))
        for job, task in zip(new, tasks, strict=True):
            record(job).write_text(task.job_id)
    print(f"sent {len(new)} runs to Slurm, where {len(waiting) - len(new)} were already queued or running")
    print(f"they log to {logs}, and go on if you stop waiting", flush=True)

    running = {record(job).read_text(): job for job in waiting}
    while running:
        time.sleep(POLL_SECONDS)
        for task_id in sorted(running.keys() - queue()):
            job = running.pop(task_id)
            if (job.folder / "result.json").exists():
                yield job, True, f"finished {job.folder}"
            else:
                yield job, False, submitit.SlurmJob(logs, task_id).stdout() or f"task {task_id} ended before it began"
