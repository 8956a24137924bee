"""`plainrl launch --slurm` against a real Slurm. run.sh starts one and runs this file; `make test` does not."""

import subprocess
import time
from pathlib import Path

import pytest

import dqn
from helpers import TINY_FLAGS, last_step, rows, same_weights, start, tiny, wait_for, weights


def slurm(command):
    return subprocess.run(command.split(), check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    "interruption",
    ["sbatch --partition=high --cpus-per-task=2 --wait --wrap=true", "scancel --name=plainrl --signal=USR2"],
    ids=["pre-emption", "time limit"],  # Slurm sends USR2 90 seconds before a job's time is up
)
def test_an_interrupted_array_resumes_and_equals_a_local_run(interruption):
    options = ["--seeds", 1, 2, "--runs-dir", "my runs", "--checkpoint-frequency", 1000]
    options += ["--slurm", "partition", "low", "time", 10]
    process = start("-m", "plainrl", "launch", *options, "--", "dqn.py", *TINY_FLAGS, "--total-timesteps", 60_000)

    def folders():
        return sorted(Path("my runs").glob("*seed*"))

    wait_for(lambda: sum(last_step(folder) > 2500 for folder in folders()) == 2, process)
    assert len(set(slurm("squeue --noheader --format=%F").split())) == 1  # one array job
    slurm(interruption)
    deadline = time.monotonic() + 400
    while process.poll() is None and time.monotonic() < deadline:
        time.sleep(2)
        for job in slurm("squeue --noheader --states=PENDING --format=%i").split():
            subprocess.run(["scontrol", "update", f"JobId={job}", "StartTime=now"], check=False)  # else it waits 2 min
    assert process.wait(1) == 0, process.communicate()

    logs = [path.read_text() for path in Path("my runs/slurm-logs").glob("*_log.out")]
    assert len(logs) == 2 and all("resuming from step" in log for log in logs)
    dqn.train(tiny(dqn, total_timesteps=60_000, seed=2, run_dir="local"))
    assert same_weights(weights(folders()[1]), weights("local")) and rows(folders()[1]) == rows("local")


def test_a_second_launch_joins_the_queued_tasks_and_reports_a_cancelled_one():
    def launch(*seeds):
        options = ["--seeds", *seeds, "--slurm", "begin", "now+1hour"]
        return start("-m", "plainrl", "launch", *options, "--", "dqn.py", *TINY_FLAGS)

    def tasks():
        return [path.read_text() for path in sorted(Path("runs/slurm-logs").glob("*.task"))]

    first = launch(1, 2)
    wait_for(lambda: len(tasks()) == 2 and all(tasks()), first)
    first.terminate()
    first.wait()
    before, second = tasks(), launch(1, 2, 3)
    wait_for(lambda: len(tasks()) == 3 and all(tasks()), second)
    assert tasks()[:2] == before and sorted(slurm("squeue --array --noheader --format=%i").split()) == sorted(tasks())

    slurm(f"scancel {tasks()[1]}")
    for task in tasks()[::2]:
        slurm(f"scontrol update JobId={task} StartTime=now")
    output, errors = second.communicate(timeout=200)
    assert second.returncode == 1 and "1 of 3 runs failed" in errors and "ended before it began" in output
    assert sorted(path.parent.name[-1] for path in Path("runs").glob("*/result.json")) == ["1", "3"]
