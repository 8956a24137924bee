"""The scripts as commands: help, refusals and output."""

import os
import pty
import re
import runpy
import shutil
import signal
import sys
import termios
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import pytest
import torch
import tyro

import ddpg
import dqn
import nstep_dqn
import per_dqn
from helpers import DQNS, ROOT, SCRIPTS, TINY_FLAGS, each, python, snapshot, start, tiny

OUT_OF_RANGE = [
    (SCRIPTS, "gamma 2", "gamma -0.1", "gamma nan", "batch-size 0", "buffer-size 0", "seed -1", "learning-starts -1"),
    (SCRIPTS, "learning-rate nan", "learning-rate inf", "learning-rate 0", "hidden-sizes 64 0", "train-frequency 0"),
    (SCRIPTS, "eval-episodes 0", "eval-frequency 0", "max-episode-steps 0", "total-timesteps 10", "total-timesteps -5"),
    (SCRIPTS, "learning-starts 100000000", "train-frequency 100000000", "total-timesteps 1e5"),
    (DQNS, "start-e 1.5", "end-e -1", "exploration-fraction 2", "target-network-frequency 0"),
    ([nstep_dqn], "n-step 0", "n-step 100000"),
    ([per_dqn], "alpha -1", "beta 2", "priority-epsilon 0"),
    ([ddpg], "tau 5", "tau 0", "actor-learning-rate nan", "exploration-noise -1", "noise-reversion 2"),
]


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs a script as __main__ in this process, and gives its exit status and what it printed."""

    def run(script, *words):
        monkeypatch.setattr(sys, "argv", [script.__file__, *words])
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(script.__file__, run_name="__main__")
        return stop.value.code, " ".join("".join(capsys.readouterr()).replace("│", " ").split())

    return run


@each(SCRIPTS)
def test_a_lone_copy_runs_without_wandb_or_the_companion(script):
    shutil.copy(script.__file__, "mine.py")
    done = python("-X", "importtime", "mine.py", *TINY_FLAGS, env={"PYTHONPATH": ""})
    [folder] = Path("runs").iterdir()
    assert re.fullmatch(r"mine_(CartPole|Pendulum)-v1_1_\d{8}-\d{6}_\w+", folder.name)
    assert re.fullmatch(rf"mean return -?[\d.]+ over 1 episodes; the run is in {folder}\n", done.stdout)
    assert all(line.startswith("import time:") for line in done.stderr.splitlines())  # so no progress bar
    assert not re.search(r"\| +(wandb|plainrl)\n", done.stderr)


def test_a_terminal_shows_a_progress_bar():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    process, shown = start(ROOT / "dqn.py", *TINY_FLAGS, stderr=theirs), b""
    os.close(theirs)
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    assert process.wait() == 0
    assert re.search(r"300/300 .*step/s, return \d+", shown.decode())


@each(SCRIPTS)
def test_help_explains_every_flag(script, command):
    status, text = command(script, "--help")
    assert status == 0 and "C++ compiler" in text
    for field in fields(script.Args):
        explanation = re.search(rf"\n    {field.name}: .*  # (.+)", Path(script.__file__).read_text())[1]
        assert f"--{field.name.replace('_', '-')}" in text and explanation[:20] in text


@each(SCRIPTS)
def test_values_out_of_range_are_refused_by_name(script, capsys):
    for case in [case for scripts, *cases in OUT_OF_RANGE if script in scripts for case in cases]:
        with pytest.raises(SystemExit) as stop:
            tyro.cli(script.Args, args=f"--{case}".split())
        assert stop.value.code == 2 and f"--{case.split()[0]}" in capsys.readouterr().err, case


@pytest.mark.parametrize(
    ("script", "words", "message"),
    [
        (dqn, "--env-id Pendulum-v1", "ddpg.py"),
        (ddpg, "--env-id CartPole-v1", "dqn.py"),
        (dqn, "--env-id Cartpole-v1", "Did you mean: `CartPole`"),
        (dqn, "--env-id LunarLander-v2", "LunarLander-v3"),
        (dqn, "--env-id nowhere:Env-v0", "No module named 'nowhere'"),
        (dqn, "--env-id LunarLander-v3", "gymnasium[box2d]"),
        (dqn, "--buffer-size 1000000000000", "lower --buffer-size"),
        (per_dqn, "--buffer-size 1000000000000", "lower --buffer-size"),
        (dqn, "--env-kwargs is_slippery no", "no is ambiguous"),
        (dqn, "--env-kwargs cash 10,000", "10,000 is ambiguous"),
        (dqn, "--total-timesteps 1e6", "as in: 1000000"),
        (ddpg, "--hidden-sizes 64,64", "as in: 256 256"),
        (dqn, "--gamma 2", "--gamma must be from 0 to 1, not 2.0"),
    ],
)
def test_refusals_have_status_2_and_leave_nothing(script, words, message, command, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("gymnasium.envs.box2d")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "Box2D", None)
    status, text = command(script, *words.split())
    assert status == 2 and message in text and "Traceback" not in text
    assert not os.listdir()


@each(SCRIPTS)
def test_an_existing_run_is_never_overwritten(script, command):
    script.train(tiny(script, run_dir="run"))
    before = snapshot("run")
    status, text = command(script, "--run-dir", "run")
    assert status == 2 and "already holds a run" in text and snapshot("run") == before


def test_env_kwargs_may_be_given_more_than_once():
    args = tyro.cli(dqn.Args, args=["--env-kwargs", "a", "1", "b", "-2", "--seed", "3", "--env_kwargs", "c", "x y"])
    assert args.env_kwargs == {"a": "1", "b": "-2", "c": "x y"}


def test_running_it_from_a_notebook_restores_the_signal_handlers(command):
    stops = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
    before = list(map(signal.getsignal, stops))
    assert command(dqn, "--gamma", "2")[0] == 2 and list(map(signal.getsignal, stops)) == before


def test_pasted_into_a_notebook_without_its_last_block():
    text = Path(dqn.__file__).read_text().partition('if __name__ == "__main__":')[0]
    python("-c", f"{text}train(Args(total_timesteps=1100, run_dir='run'))", "-f", "kernel.json")
    played = python("-m", "plainrl", "play", "run", "--script", dqn.__file__)
    assert played.stdout.startswith("mean return") and not Path("run/script.py").exists()


@pytest.mark.parametrize("prefix", [[], ["-m", "plainrl", "run", "--"]], ids=["script", "companion"])
def test_output_that_cannot_hold_greek_or_korean(prefix):
    narrow = dict(env={"PYTHONIOENCODING": "cp1252"}, encoding="cp1252")
    assert "--gamma" in python(*prefix, ROOT / "dqn.py", "--help", **narrow).stdout
    assert "mean return" in python(*prefix, ROOT / "dqn.py", *TINY_FLAGS, "--run-dir", "실험", **narrow).stdout
    assert Path("실험/result.json").exists()


@pytest.mark.parametrize("missing", ["compiler", "package"])
def test_compile_is_refused_at_the_start(missing, command, monkeypatch):
    if missing == "compiler":
        monkeypatch.setenv("CXX", "no-such-compiler")
    else:
        monkeypatch.setitem(sys.modules, "plainrl.compiled", None)
    status, text = command(dqn, "--compile")
    assert status == 2 and text.startswith("error: --compile needs") and not os.listdir()


def test_a_nan_gives_status_1(command):
    status, text = command(dqn, *"--env-id Poison-v0 --env-kwargs what reward value nan at 7".split())  # noqa: SIM905
    assert (status, text) == (1, "error: stopped at step 7: the reward is nan")


@pytest.mark.parametrize(
    ("changes", "message"), [({"device": "cuda:99"}, "CUDA|NVIDIA"), ({"env_kwargs": {"slippery": "1"}}, "slippery")]
)
def test_the_libraries_own_errors_come_before_the_folder(changes, message):
    with pytest.raises((AssertionError, RuntimeError, TypeError), match=message):
        dqn.train(tiny(dqn, **changes))
    assert not os.listdir()


@pytest.mark.parametrize(("variable", "threads"), [(None, 1), ("2", 2)])
def test_one_thread_unless_the_user_says_otherwise(variable, threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", variable) if variable else monkeypatch.delenv("OMP_NUM_THREADS", False)
    torch.set_num_threads(2)
    try:
        dqn.train(tiny(dqn))
        assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(1)
