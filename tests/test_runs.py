"""The run's folder, and what it holds after an interruption."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
import pytest
import torch
from pytest import approx

import ddpg
import dqn
from helpers import ROOT, SCRIPTS, TINY_FLAGS, each, rows, same_weights, start, tiny, wait_past, weights
from plainrl.play import score

FILES = ["config.json", "script.py", "metrics.csv", "model.pt", "best.pt", "result.json"]


@each(SCRIPTS)
def test_the_folder(script):
    result = script.train(tiny(script, run_dir="my runs/a,b", max_episode_steps=8, eval_frequency=100, eval_episodes=3))
    folder = Path("my runs/a,b")
    assert {path.name for path in folder.iterdir()} == set(FILES)
    assert (folder / "script.py").read_bytes() == Path(script.__file__).read_bytes()
    config = json.loads((folder / "config.json").read_text())
    assert (config["script"], config["args"]["eval_episodes"]) == (script.__file__, 3)
    assert json.loads((folder / "result.json").read_text()) == result
    assert " ".join(result) == (
        "timesteps updates train_seconds eval_returns eval_return_mean eval_return_std start_value start_return"
        " best_return_mean best_timestep"
    )
    assert result["timesteps"] == 300 and result["eval_return_mean"] == approx(sum(result["eval_returns"]) / 3)
    log = rows(folder, times=True)
    assert list(log[0])[:6] == ["timestep", "episode_return", "episode_length", "seconds", "loss", "mean_q"]
    assert [row["timestep"] for row in log if row["eval_return_mean"] and row["start_value"]] == ["104", "200"]


@each(SCRIPTS)
def test_a_row_for_every_episode_as_the_environment_counts_them(script, monkeypatch):
    made, make_env = [], script.make_env

    def counted(args):
        made.append(gym.wrappers.RecordEpisodeStatistics(make_env(args), buffer_length=1000))
        return made[-1]

    monkeypatch.setattr(script, "make_env", counted)
    seen = []
    script.train(tiny(script, run_dir="run", max_episode_steps=23), after_episode=lambda: seen.append(len(rows("run"))))
    logged = [(float(row["episode_return"]), int(row["episode_length"])) for row in rows("run")]
    counts = list(zip(made[0].return_queue, made[0].length_queue, strict=True))[:-1]  # the last evaluates
    assert logged == [pytest.approx(pair, rel=1e-12) for pair in counts]  # `sum` rounds less than Gymnasium's +=
    assert seen == list(range(1, made[0].episode_count))  # each row is readable at once


@each(SCRIPTS)
def test_one_seed_gives_one_run_however_often_it_is_evaluated(script):
    for name, changes in dict(a={}, b={}, c=dict(eval_frequency=20, eval_episodes=2), d=dict(seed=2)).items():
        script.train(tiny(script, run_dir=name, max_episode_steps=30, **changes))
    assert rows("a") == rows("b")
    assert [same_weights(weights("a"), weights(name)) for name in "bcd"] == [True, True, False]


@each([dqn, ddpg])
def test_evaluation_by_hand(script):
    args = tiny(script, env_id="Corridor-v0", env_kwargs={"continuous": script is ddpg}, gamma=0.5, eval_episodes=2)
    agent = script.Agent(args, env := script.make_env(args))
    weight, bias = (agent.critic if script is ddpg else agent.q).network[-1].parameters()
    weight.data[:], bias.data[:] = 0, torch.tensor([7.0] if script is ddpg else [3.0, 7.0])
    expected = dict(eval_returns=[15, 15], eval_return_mean=15, eval_return_std=0, start_value=7, start_return=4)
    assert script.evaluate(args, env, agent) == expected


@each([dqn, ddpg])
def test_the_best_evaluations_weights_are_kept(script):
    args, seen = tiny(script, run_dir="run", eval_frequency=25, max_episode_steps=25, learning_rate=0.5, seed=2), {}

    def remember():
        if mean := rows("run")[-1]["eval_return_mean"]:
            seen[int(rows("run")[-1]["timestep"])] = float(mean), weights("run")

    result = script.train(args, after_episode=remember)
    seen[300] = result["eval_return_mean"], weights("run")
    step = max(reversed(seen), key=lambda step: seen[step][0])  # of equal ones, the latest
    assert step < 300 and (result["best_timestep"], result["best_return_mean"]) == (step, seen[step][0])
    assert same_weights(weights("run", "best.pt"), seen[step][1])
    assert score(Path("run"), 1, best=True)["eval_return_mean"] == result["best_return_mean"]


def test_under_nohup_a_hangup_is_ignored():
    ignore = dict(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    process = start(ROOT / "dqn.py", *TINY_FLAGS, "--total-timesteps", 5000, "--run-dir", "run", **ignore)
    wait_past(0, process)
    process.send_signal(signal.SIGHUP)
    assert process.wait(60) == 0


def test_runs_started_in_one_second_have_a_folder_each(monkeypatch):
    monkeypatch.setattr(time, "strftime", lambda *_: "20270101-000000")
    for _ in range(2):
        dqn.train(tiny(dqn, env_id="toy_envs:Corridor-v0"))
    assert len(list(Path("runs").glob("dqn_toy_envs-Corridor-v0_1_*/result.json"))) == 2


def test_train_works_from_a_thread_and_leaves_signals_alone():
    handler = signal.getsignal(signal.SIGTERM)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(dqn.train, tiny(dqn)).result()["timesteps"] == 300
    assert signal.getsignal(signal.SIGTERM) == handler


def test_an_interrupt_in_a_notebook_saves_the_current_weights():
    args = tiny(dqn, run_dir="run")
    agent = dqn.Agent(args, dqn.make_env(args))

    def interrupt():
        if agent.updates > 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dqn.train(args, agent, interrupt)
    assert same_weights(weights("run"), agent.q.state_dict())


@pytest.mark.parametrize(
    ("script", "stop"), [("dqn.py", signal.SIGINT), ("ddpg.py", signal.SIGTERM), ("per_dqn.py", signal.SIGHUP)]
)
def test_a_signal_leaves_the_metrics_and_the_weights(script, stop):
    never = ["--total-timesteps", 10**9, "--eval-frequency", 10**9]
    process = start(ROOT / script, *TINY_FLAGS, *never, "--run-dir", "run")
    wait_past(300, process)
    process.send_signal(stop)
    assert (process.communicate(timeout=60)[1], process.returncode) == ("", 128 + stop)
    assert weights("run") and all(None not in row.values() for row in rows("run"))
    assert not Path("run/result.json").exists()
