"""The scores' bookkeeping: which runs stand behind a table, and which seeds a search may use."""

import json
import shlex
from pathlib import Path

import pytest

from benchmarks import scores, search, tasks
from benchmarks.runs import train_and_score
from docs import build
from helpers import TINY_FLAGS
from plainrl.grid import jobs
from plainrl.play import score
from plainrl.results import Run
from plainrl.script import parse


def test_the_table_of_defaults_holds_every_task_and_script_on_the_reported_seeds():
    for table, commands, seeds in [
        ("defaults", scores.defaults(tasks.DISCRETE, tasks.CONTINUOUS), 10),
        ("held-out", scores.defaults(tasks.HELD_OUT_DISCRETE, tasks.HELD_OUT_CONTINUOUS), 5),
    ]:
        rows = [row for row in scores.read() if row["table"] == table]
        assert sorted((row["script"], row["flags"], int(row["steps"]), int(row["seed"])) for row in rows) == sorted(
            (Path(command[0]).stem, shlex.join(command[1:]), parse(command)[1].total_timesteps, seed)
            for command in commands
            for seed in range(1, seeds + 1)
        )


def test_the_table_of_defaults_marks_an_iqm_under_its_target(monkeypatch):
    results = {"dqn": [0, 470, 480, 500], "double_dqn": [400, 470, 478, 500], "SB3 DQN": [10, 20, 60]}
    rows = [
        dict(table="defaults", env_id="CartPole-v1", script=script, steps="50000", score=value)
        for script, values in results.items()
        for value in values
    ]
    monkeypatch.setattr(build, "read_scores", lambda: rows)
    last = "| CartPole-v1 | 50,000 | 475 | **475** (0.000) | **474** ✗ (400) |  |  | **30.0** (10.0) |"
    assert build.defaults("dqn").splitlines()[2:] == [last]


def test_the_table_of_recipes_shows_best_pt_and_td3_in_rows_of_their_own(monkeypatch):
    common = dict(env_id="Hopper-v5", flags="--compile", seed="1", steps="1000")
    rows = [
        common | dict(table="td3", script="td3", score="3000", best=""),
        common | dict(table="recipes", script="ddpg", score="1000", best="2000"),
        common | dict(table="defaults", script="ddpg", score="5", best=""),
    ]
    monkeypatch.setattr(build, "read_scores", lambda: rows)
    cells = [line.split(" | ") for line in build.scores("recipes").splitlines()[2:]]
    assert {row[1]: row[4] for row in cells} == {
        "`ddpg`": "**1,000**",
        "`ddpg`, `best.pt`": "**2,000**",
        "`td3`": "**3,000**",
    }


def test_best_pt_is_scored_on_episodes_that_did_not_choose_it():
    command = ["dqn.py", *TINY_FLAGS, "--eval-episodes", "3", "--eval-frequency", "20"]
    [job] = jobs([command], [1], Path("runs"))
    row = train_and_score(job, also_best=True)
    returns = score(job.folder, 103, best=True)["eval_returns"]
    assert sum(returns[:3]) / 3 == pytest.approx(Run.read(job.folder).result["best_return_mean"])
    assert row["best"] == pytest.approx(sum(returns[3:]) / 100) and row["best"] != row["score"]


def test_a_search_trains_its_candidate_on_seeds_that_no_table_reports(monkeypatch, capsys):
    monkeypatch.setattr(search, "RUNS", Path("search").resolve())
    search.main("dqn", ("total-timesteps 200 learning-starts 100",), envs=("CartPole-v1",), seeds=2, workers=1)
    folders = sorted(search.RUNS.iterdir())
    flags = [json.loads((folder / "config.json").read_text())["args"] for folder in folders]
    assert [(args["seed"], args["total_timesteps"]) for args in flags] == [(2001, 200), (2002, 200)]
    low, high = sorted(score(folder, 100)["eval_return_mean"] for folder in folders)
    assert capsys.readouterr().out.endswith(f": {(low + high) / 2:.4g}, from {low:.4g} {high:.4g}\n")


def test_a_search_trains_td3_from_the_manuals_diff(monkeypatch):
    monkeypatch.setattr(search, "RUNS", Path("search").resolve())
    monkeypatch.setattr(scores, "RUNS", Path("scores").resolve())
    candidate = "total-timesteps 30 learning-starts 20 max-episode-steps 2"
    search.main("td3", (candidate,), envs=("Pendulum-v1",), seeds=1, workers=1)
    [folder] = search.RUNS.iterdir()
    assert Run.read(folder).script == "td3" and "twin_target" in (folder / "script.py").read_text(encoding="utf-8")


def test_a_search_refuses_a_held_out_task():
    with pytest.raises(SystemExit, match="not tuned on Blackjack-v1"):
        search.main("dqn", envs=("Blackjack-v1",))
