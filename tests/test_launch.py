"""`plainrl launch` on the local cores."""

import io
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

import dqn
from helpers import TINY_FLAGS, last_step, python, same_weights, snapshot, start, tiny, wait_for, weights
from plainrl import Refusal
from plainrl.grid import Job, folder_name, jobs, read_commands
from plainrl.launch import launch, launch_jobs
from run_folders import write_run

LAUNCH = ["-m", "plainrl", "launch", "--runs-dir", "my runs"]


def folders():
    return sorted(Path("my runs").glob("*seed*"))


def test_a_stopped_grid_resumes_and_a_finished_one_is_skipped():
    command = [*LAUNCH, "--seeds", 1, 2, "--checkpoint-frequency", 100, "--", "dqn.py", *TINY_FLAGS]
    command += ["--total-timesteps", 10_000]
    process = start(*LAUNCH, "--workers", 1, *command[len(LAUNCH) :])
    wait_for(lambda: any(last_step(folder) > 500 for folder in folders()), process)
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 143
    assert not list(Path("my runs").glob("*/r*"))  # no result, and no lock: the runs have stopped too
    assert "2 runs, of which 0 had finished" in python(*command).stdout
    dqn.train(tiny(dqn, total_timesteps=10_000, seed=2, run_dir="plain"))
    assert [same_weights(weights(folder), weights("plain")) for folder in folders()] == [False, True]
    before = [snapshot(folder) for folder in folders()]
    assert python(*command).stdout.startswith("2 runs, of which 2 had finished\n\n| environment")
    assert [snapshot(folder) for folder in folders()] == before


def test_a_failed_run_is_reported_and_the_rest_go_on():
    flags = " ".join(TINY_FLAGS)
    Path("commands.txt").write_text(f"python dqn.py --env-id Pendulum-v1\npython ddpg.py {flags}\n")
    done = python(*LAUNCH, "--file", "commands.txt", "--workers", 1, status=1)
    assert "FAILED" in done.stdout and "needs Discrete actions" in done.stdout
    assert "1 of 2 runs failed: dqn_Pendulum-v1" in done.stderr
    [folder] = folders()
    assert (folder / "result.json").exists() and "| ddpg " in done.stdout


def test_a_closed_terminal_stops_the_runs():
    hang_up = "import signal, sys; signal.signal(signal.SIGHUP, lambda *_: sys.exit(129))"
    command = [*LAUNCH[2:], "--", "dqn.py", *TINY_FLAGS, "--total-timesteps", 10**7]
    process = start("-c", f"{hang_up}; from plainrl.__main__ import main; main()", *command)
    wait_for(lambda: any(last_step(folder) for folder in folders()), process)
    process.send_signal(signal.SIGHUP)
    assert process.wait(60) == 129
    [folder] = folders()
    assert (folder / "model.pt").exists() and not (folder / "run.lock").exists()


def test_several_scripts_end_in_a_table_and_a_picture_of_this_grid_alone(capsys):
    write_run("stranger", script="stranger.py")
    launch(("dqn.py", "per_dqn.py", *TINY_FLAGS), seeds=(1,))
    output, errors = capsys.readouterr()
    assert re.findall(r"^\| CartPole-v1 \| (\w+) .* 1 of 1 ", output, re.MULTILINE) == ["dqn", "per_dqn"]
    assert "stranger" not in output and "from outside this grid (1)" in output and "\r" not in output + errors
    assert Path("runs/curves.png").read_bytes().startswith(b"\x89PNG")


def test_without_matplotlib_there_is_still_the_table(monkeypatch, capsys):
    [job] = jobs([["dqn.py"]], [], Path("runs"))
    write_run(job.folder.name, score=3)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "plainrl.plot", raising=False)
    launch(("dqn.py",))
    output = capsys.readouterr().out
    assert "| 1 of 1 " in output and "the curves need matplotlib" in output


def test_a_terminal_shows_the_share_of_the_steps_that_is_done(monkeypatch):
    grid = [Job(write_run(name, points=[]), [], steps=100, code="") for name in "ab"]

    def polls(*_):
        (grid[0].folder / "metrics.csv").write_text("timestep,loss\n20,1\n50,1\n9")
        yield []
        yield [(grid[0], True, "done")]

    monkeypatch.setattr("plainrl.launch.run_locally", polls)
    monkeypatch.setattr(sys, "stderr", terminal := io.StringIO())
    terminal.isatty = lambda: True
    launch_jobs(grid)
    assert re.search(r"0 of 2 runs +25%.* \d\d:\d\d left.*1 of 2 runs +50%", terminal.getvalue())


def test_an_edit_gives_new_folders_and_stops_the_runs_that_still_wait(capsys):
    source = Path(shutil.copy(dqn.__file__, "mine.py")).read_text()
    [job] = jobs([["mine.py"]], [1], Path("runs"))
    Path("mine.py").write_text(source + "# a comment\n", newline="\r\n")
    assert jobs([["mine.py"]], [1], Path("runs")) == [job]
    Path("mine.py").write_text(source + "x = 1\n")
    assert jobs([["mine.py"]], [1], Path("runs"))[0].folder != job.folder
    with pytest.raises(ChildProcessError):
        launch_jobs([job])
    assert "mine.py has changed since the launch" in capsys.readouterr().out and not job.folder.exists()


def test_the_folder_names_of_format_1():
    # echo -n '{"env_id": "A/b-v0", "gamma": 0.5}' | sha256sum
    assert folder_name("dqn", dict(gamma=0.5, seed=9, env_id="A/b-v0"), 2) == "dqn_A-b-v0_9421b1_seed2"


def test_a_file_of_commands_as_people_write_it():
    text = "\ufeff# a comment\r\n\r\npython dqn.py --env-kwargs name 'a b; $(c)' \\\r\n  --gamma 0.5  # why\r\nddpg.py"
    Path("commands.txt").write_bytes(text.encode())
    expected = [["python", "dqn.py", "--env-kwargs", "name", "a b; $(c)", "--gamma", "0.5"], ["ddpg.py"]]
    assert read_commands(Path("commands.txt")) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a.py \\\n  # --x 1 \\\n  # why\n  --y 2", ["a.py --y 2"]),
        ("# a comment \\\na.py  # another \\\nb.py", ["a.py", "b.py"]),
        ("a.py --x a#b '#c' \\#d --y 2 # it's", ["a.py --x a#b #c #d --y 2"]),
        ("a.py \\  \n --x 1 \\  # why\n --y 2\\\n\nb.py \\", ["a.py --x 1 --y 2", "b.py"]),
        ("python a.py \\\n  b.py \\\n  --x 1", ["python a.py b.py --x 1"]),
    ],
)
def test_comments_and_continued_lines(text, expected):
    Path("commands.txt").write_text(text)
    assert read_commands(Path("commands.txt")) == [command.split() for command in expected]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.py --x 1  # why \\\n  --y 2", "line 2: '--y' is not a script"),
        ("a.py \\\n  # --x 1\nb.py --y 2", "line 3: this looks like a new command"),
        ("a.py --env-kwargs x 1 \\\npython b.py", "line 2: this looks like a new command"),
        ("\na.py --x it's", "line 2: a quote is not closed"),
    ],
)
def test_a_line_in_doubt_is_refused_by_its_number(text, message):
    Path("commands.txt").write_text(text)
    with pytest.raises(Refusal, match=message):
        read_commands(Path("commands.txt"))


def test_two_scripts_of_one_name_are_refused():
    shutil.copy(dqn.__file__, ".")
    with pytest.raises(Refusal, match="same file name"):
        jobs([["dqn.py"], [dqn.__file__]], [1], Path("runs"))


def test_equal_settings_share_a_folder_and_others_do_not():
    commands = ["dqn.py --gamma 0.5", "python dqn.py --gamma=.50", "dqn.py --gamma 0.6", "dqn.py --env-id ../x:Y-v0"]
    grid = jobs([command.split() for command in commands], [1, 2, 1], Path("runs"))
    assert len({job.folder for job in grid}) == len(grid) == 6
    assert {job.folder.parent for job in grid} == {Path("runs")}


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("", {}, "either a command"),
        ("", {"file": Path("missing.txt")}, "missing.txt"),
        ("dqn.py --seed=3", {"seeds": (1, 2)}, "take them out"),
        ("dqn.py --run_dir x", {}, "take them out"),
        ("dqn.py", {"workers": 0}, "--workers"),
        ("dqn.py", {"runs_dir": Path(__file__)}, "is a file"),
        ("dqn.py missing.py", {}, "missing.py"),
        ("dqn.py", {"slurm": {"time": "1:00:00"}}, "number of minutes"),
    ],
)
def test_refusals(command, options, message):
    with pytest.raises(Refusal, match=message):
        launch(tuple(command.split()), **options)
    assert not Path("runs").exists()
