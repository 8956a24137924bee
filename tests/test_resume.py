"""`plainrl run`: a resumed run equals the plain script's, and nothing else may touch its folder."""

import json
import os
import random
import resource
import shutil
import signal
import time
from dataclasses import replace
from pathlib import Path

import filelock
import pytest
import torch

import dqn
import toy_envs
from helpers import (
    ROOT,
    SCRIPTS,
    TINY_FLAGS,
    each,
    edited,
    last_step,
    python,
    rows,
    same_weights,
    snapshot,
    start,
    wait_for,
    wait_past,
    weights,
)
from plainrl import Refusal, checkpoint
from plainrl.run import Saver, run
from plainrl.script import load, parse

FLAGS = [*TINY_FLAGS, "--buffer-size", "100", "--max-episode-steps", "25", "--eval-frequency", "200"]


def plain(*command):
    path, args = parse([*map(str, command), "--run-dir", "plain"])
    load(path).train(args)


def assert_equal_to_plain():
    assert all(same_weights(weights("run", name), weights("plain", name)) for name in ("model.pt", "best.pt"))
    assert rows("run") == rows("plain")
    results = [json.loads(Path(name, "result.json").read_text()) | {"train_seconds": 0} for name in ("run", "plain")]
    assert results[0] == results[1]
    seconds = [float(row["seconds"]) for row in rows("run", times=True)]
    assert seconds == sorted(seconds)


def stop_at(step, command, frequency=60):
    """Run in this process, and press Ctrl-C after the episode that passes the step."""
    call = Saver.__call__

    def interrupted(self):
        if self.capturer.agent.step >= step:
            raise KeyboardInterrupt
        call(self)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Saver, "__call__", interrupted)
        run([*command, "--run-dir", "run"], frequency)


def companion(*command, frequency=100):
    return ["-m", "plainrl", "run", "--checkpoint-frequency", frequency, "--", *command, "--run-dir", "run"]


@each(SCRIPTS)
def test_after_each_kind_of_signal_the_run_equals_the_plain_scripts(script, capsys):
    command = [script.__file__, *FLAGS, "--total-timesteps", "4000", "--train-frequency", "3"]
    for stop, step in [(signal.SIGINT, 400), (signal.SIGTERM, 800), (signal.SIGHUP, 1000), (signal.SIGKILL, 1200)]:
        process = start(*companion(*command))
        wait_past(max(step, last_step("run") + 200), process)
        process.send_signal(stop)
        assert process.wait(60) == (-stop if stop == signal.SIGKILL else 128 + stop)
    run([*command, "--run-dir", "run"])
    assert int(capsys.readouterr().out.split()[3]) > 1000  # "resuming from step N"
    plain(*command)
    assert_equal_to_plain()


def test_kills_at_random_moments_of_saving():
    # With a save after every episode of five steps, most of the time goes into saving.
    command = ["per_dqn.py", *FLAGS, "--max-episode-steps", "5", "--total-timesteps", "1500", "--hidden-sizes", "256"]
    rng = random.Random(0)
    for _ in range(5):
        process = start(*companion(*command, frequency=1))
        wait_past(last_step("run") + 20, process)
        wait_for(Path("run/checkpoint.tmp").exists, process)
        time.sleep(rng.uniform(0, 0.003))
        process.kill()
        process.wait()
        assert checkpoint.read(Path("run/checkpoint.pt"))["metrics"]
    run([*command, "--run-dir", "run"])
    plain(*command)
    assert_equal_to_plain()


def test_a_full_disk_leaves_the_last_checkpoint():
    command = ["dqn.py", *FLAGS, "--buffer-size", "1000", "--total-timesteps", "600"]
    stop_at(200, command)
    before = Path("run/checkpoint.pt").read_bytes()
    limit = (len(before), len(before))  # the next checkpoint has more transitions, and cannot be written whole
    done = python(*companion(*command), status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    assert "File too large" in done.stderr
    assert Path("run/checkpoint.pt").read_bytes() == before and not Path("run/checkpoint.tmp").exists()
    run([*command, "--run-dir", "run"])
    plain(*command)
    assert_equal_to_plain()


def test_a_run_stopped_before_its_first_interval_begins_again():
    stop_at(100, ["dqn.py", *FLAGS], frequency=None)
    run(["python", "dqn.py", *FLAGS, "--run_dir=./run/"])
    plain("dqn.py", *FLAGS)
    assert_equal_to_plain()


def test_a_finished_run_is_only_reported(capsys):
    run(["dqn.py", *FLAGS, "--run-dir", "run"])
    before, score = snapshot("run"), capsys.readouterr().out.split()[2]
    run(["dqn.py", *FLAGS, "--run-dir", "run"])
    assert capsys.readouterr().out.startswith(f"mean return {score}") and snapshot("run") == before
    with pytest.raises(Refusal, match="--seed 1, not 2"):
        run(["dqn.py", *FLAGS, "--run-dir", "run", "--seed", "2"])


def newer_format(path):
    torch.save(torch.load(path, weights_only=True) | {"format": checkpoint.FORMAT + 1}, path)


def flip_a_weight(path):
    data = bytearray(path.read_bytes())
    weight = torch.load(path, weights_only=True)["state"]["agent"][1]["q"][1]["network"][1]["0"][1]["weight"][1][0]
    data[data.index(weight.numpy().tobytes())] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("command", "damage", "message"),
    [
        (["dqn.py", *FLAGS, "--gamma", "0.5"], None, r"--gamma 0.9\d*, not 0.5"),
        (["double_dqn.py", *FLAGS], None, "a run of dqn.py"),
        (["dqn.py", *FLAGS], newer_format, "upgrade plainrl"),
        (["dqn.py", *FLAGS], flip_a_weight, "checksum"),
        (["dqn.py", *FLAGS], lambda path: os.truncate(path, 5000), "cannot be read"),
        (["dqn.py", *FLAGS], Path.unlink, "without a checkpoint"),
    ],
)
def test_refusals_leave_the_folder_as_it_was(command, damage, message):
    stop_at(200, ["dqn.py", *FLAGS])
    if damage:
        damage(Path("run/checkpoint.pt"))
    before = snapshot("run")
    with pytest.raises(Refusal, match=message):
        run([*command, "--run-dir", "run"])
    assert snapshot("run") == before


def test_a_run_that_is_still_going_is_refused():
    command = companion("dqn.py", *FLAGS, "--total-timesteps", 10**9)
    process = start(*command)
    try:
        wait_past(0, process)
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        before = snapshot("run")
        assert python(*command, status=2).stderr == "error: the run in run is still going\n"
        assert snapshot("run") == before
    finally:
        process.kill()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["dqn.py"], "--run-dir"),
        (["nothing.py", "--run-dir", "run"], "no Python script nothing.py"),
        ([str(ROOT / "plainrl/__init__.py")], "lacks Args"),
        (["dqn.py", "--env-id", "Pendulum-v1", "--run-dir", "run"], "ddpg.py"),
    ],
)
def test_a_command_that_cannot_begin_leaves_no_folder(command, message):
    with pytest.raises(Refusal, match=message):
        run(command)
    assert not os.listdir()


def test_a_checkpoint_holds_only_the_filled_part_of_the_buffer():
    stop_at(250, ["per_dqn.py", *FLAGS, "--buffer-size", "10000000"])
    assert Path("run/checkpoint.pt").stat().st_size < 100_000
    assert torch.load("run/checkpoint.pt", weights_only=True)["format"] == 2


def edited_copy(old, new):
    edited(dqn, old, new)


OWN_NETWORK = "mlp(obs_size, self.n_actions, args)"


def test_a_users_copy_with_another_network():
    layers = "nn.Linear(obs_size, 9), nn.LayerNorm(9), nn.Tanh(), nn.Dropout(0.2), nn.Linear(9, self.n_actions)"
    edited_copy(OWN_NETWORK, f"nn.Sequential({layers})")  # dropout draws from torch's global generator
    stop_at(200, ["mine.py", *FLAGS])
    run(["mine.py", *FLAGS, "--run-dir", "run"])
    plain("mine.py", *FLAGS)
    assert_equal_to_plain()


def test_a_folder_whose_scripts_network_changed_is_refused():
    edited_copy(OWN_NETWORK, "nn.Linear(obs_size, 2)")
    stop_at(200, ["mine.py", *FLAGS])
    edited_copy(OWN_NETWORK, "nn.Sequential(nn.Linear(obs_size, 5), nn.Linear(5, 2))")
    shutil.copy("mine.py", "run/script.py")
    before = snapshot("run")
    with pytest.raises(Refusal, match="does not fit agent.q"):
        run(["mine.py", *FLAGS, "--run-dir", "run"])
    assert snapshot("run") == before


def test_state_that_cannot_be_saved_is_an_error_at_the_start():
    edited_copy("self.model = self.q", "self.model, self.q.ticks = self.q, iter(range(9))")
    with pytest.raises(Refusal, match="cannot save agent.q.ticks"):
        run(["mine.py", *FLAGS, "--run-dir", "run"])
    assert not Path("run").exists()


def test_state_that_appears_in_training_is_checked_after_the_first_episode():
    edited_copy(
        "            rewards.append(float(reward))\n\n",
        "            rewards.append(reward)\n            agent.q.t = iter([])\n",
    )
    with pytest.raises(Refusal, match="cannot save agent.q.t"):
        run(["mine.py", *FLAGS, "--run-dir", "run"])
    assert len(rows("run")) == 1


@pytest.mark.parametrize(
    "change",
    [
        ("nn.ReLU()", "nn.Tanh()"),
        ("gamma: float = 0.985", "gamma: float = 0.5"),
        ("    seed: int = 1", "    extra: int = 0\n    seed: int = 1"),
        ("    wandb_entity: str | None = None", ""),
    ],
    ids=["another layer", "another default", "a flag more", "a flag less"],
)
def test_after_an_edit_the_run_goes_on_with_its_own_code_and_says_so(change, capsys):
    edited(dqn)
    stop_at(200, ["mine.py", *FLAGS])
    edited_copy(*change)
    run(["mine.py", *FLAGS, "--run-dir", "run"])
    assert f"goes on with {Path('run/script.py')}" in capsys.readouterr().err
    plain("dqn.py", *FLAGS)
    assert_equal_to_plain()


def test_leaving_out_a_flag_is_refused():
    stop_at(200, ["dqn.py", *FLAGS, "--no-layer-norm"])
    with pytest.raises(Refusal, match="--layer-norm False, not True"):
        run(["dqn.py", *FLAGS, "--run-dir", "run"])


def test_it_says_when_it_runs_the_installed_script(capsys):
    run(["dqn.py", *FLAGS, "--run-dir", "run"])
    assert f"this runs {dqn.__file__}" in capsys.readouterr().err


@each(SCRIPTS)
def test_more_steps_carry_a_finished_run_on(script, capsys):
    command = [script.__file__, *FLAGS, "--buffer-size", "1000", "--run-dir", "run"]
    run(command)
    args, first, updates = parse(command)[1], rows("run"), json.loads(Path("run/result.json").read_text())["updates"]
    run([*command, "--total-timesteps", "600"])
    assert "resuming from step 300" in capsys.readouterr().out and rows("run")[: len(first)] == first

    agent = script.Agent(args, env := script.make_env(args))  # the same two stretches, on one agent
    for total in (300, 600):
        list(script.episodes(replace(args, total_timesteps=total), env, agent))
    assert same_weights(weights("run"), agent.model.state_dict())
    result, last = json.loads(Path("run/result.json").read_text()), rows("run")[len(first)]
    assert (result["timesteps"], result["updates"]) == (600, updates + 300 // args.train_frequency)
    assert float(last["learning_rate"]) == pytest.approx(args.learning_rate * (1 - (int(last["timestep"]) - 1) / 600))
    assert json.loads(Path("run/config.json").read_text())["args"]["total_timesteps"] == 600
    with pytest.raises(Refusal, match="--total-timesteps 600, not 300"):
        run(command)


def test_the_best_weights_outlive_a_resume():
    command = ["dqn.py", *FLAGS, "--env-id", "toy_envs:Fading", "--eval-frequency", "50"]
    stop_at(200, command)
    best = weights("run", "best.pt")
    Path("run/best.pt").unlink()
    toy_envs.Fading.faded = 1000
    run([*command, "--run-dir", "run"])
    result = json.loads(Path("run/result.json").read_text())
    assert same_weights(weights("run", "best.pt"), best) and not same_weights(weights("run"), best)
    assert result["best_timestep"] == 50 and result["best_return_mean"] > result["eval_return_mean"]


def test_the_lock_is_released_before_its_file_is_removed(monkeypatch):
    """Windows cannot remove a file that is open."""
    unlink, free = Path.unlink, []

    def checked(path, **options):
        if path.name == "run.lock":
            with filelock.FileLock(path).acquire(blocking=False):
                free.append(True)
            options["missing_ok"] = True
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", checked)
    run(["dqn.py", *FLAGS, "--run-dir", "run"])
    assert free and not Path("run/run.lock").exists()
