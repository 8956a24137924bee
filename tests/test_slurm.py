"""`plainrl launch --slurm` with a mock squeue. tests/slurm has the checks that need a real Slurm."""

from pathlib import Path

import pytest

from plainrl import Refusal, slurm
from plainrl.grid import Job
from plainrl.launch import launch_jobs

JOB = Job(Path("runs/a"), ["dqn.py"], steps=10, code="abcdef")


@pytest.fixture
def squeue(monkeypatch):
    """Installs a squeue whose nth call runs the nth shell command. There is no sbatch, so a submission would fail."""
    monkeypatch.setattr(slurm, "POLL_SECONDS", 0)
    monkeypatch.setenv("PATH", str(Path.cwd()))

    def install(*answers):
        cases = "".join(f"{n}) {answer};;\n" for n, answer in enumerate(answers))
        Path("calls").write_text("0\n")
        Path("squeue").write_text(f"#!/bin/sh\nread n <calls\necho $((n + 1)) >calls\ncase $n in\n{cases}esac\n")
        Path("squeue").chmod(0o755)

    return install


def test_a_task_in_a_hidden_partition_is_awaited_through_failures_of_squeue(squeue, capsys):
    JOB.folder.mkdir(parents=True)
    slurm.record(JOB).parent.mkdir()
    slurm.record(JOB).write_text("7_0")
    fails, hidden = "echo timed out >&2; exit 1", 'case "$*" in *--all*) echo 7_0;; esac'
    squeue(fails, hidden, fails, hidden, "echo {} >runs/a/result.json")
    launch_jobs([JOB], slurm={})
    output = capsys.readouterr().out
    assert output.count("timed out") == 2 and "sent 0 runs" in output and "[1/1] finished a" in output


def test_nothing_is_sent_while_the_queue_is_unknown(squeue):
    with pytest.raises(Refusal, match="not on the PATH"):
        launch_jobs([JOB], slurm={})
    squeue(*["exit 1"] * slurm.TRIES)
    with pytest.raises(ChildProcessError, match="squeue failed 20 times"):
        launch_jobs([JOB], slurm={})
    assert not Path("runs").exists()


def test_a_task_refuses_a_script_that_was_edited_while_it_queued():
    Path("dqn.py").write_text("x = 1")
    with pytest.raises(Refusal, match="has changed since the launch"):
        slurm.Task()(JOB, None)
