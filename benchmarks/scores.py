"""Run the recipes over seeds, and rewrite scores.csv and its figure: python -m benchmarks.scores

Runs go to runs/scores, and are resumed from there for as long as their script's code stays the same.
"""

import csv
import shlex
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import tyro
from matplotlib.ticker import EngFormatter

from benchmarks import baselines
from benchmarks.rescaled import REWARD_FACTORS
from plainrl.grid import Job, jobs, read_commands
from plainrl.launch import launch_jobs
from plainrl.play import score
from plainrl.plot import COLORS, band, panels
from plainrl.results import Run

ROOT = Path(__file__).parents[1]
DATA, RUNS = ROOT / "benchmarks/scores.csv", ROOT / "runs/scores"
COLUMNS = ["table", "env_id", "script", "flags", "seed", "steps", "score", "seconds", "curve"]
LONG = {"HalfCheetah-v5", "Hopper-v5"}  # a million steps each, so three seeds in place of ten
UNTUNED = [  # the defaults with only more steps
    "dqn.py --env-id Acrobot-v1 --total-timesteps 100000",
    "dqn.py --env-id Taxi-v4 --total-timesteps 250000 --compile",
    "ddpg.py --env-id InvertedPendulum-v5 --total-timesteps 30000 --compile",
    "ddpg.py --env-id InvertedDoublePendulum-v5 --total-timesteps 40000 --compile",
]
UNITS = [
    "dqn.py --env-id benchmarks.rescaled:cartpole",
    "ddpg.py --env-id benchmarks.rescaled:pendulum",
    "dqn.py --env-id examples.inventory:Inventory",
    "ddpg.py --env-id examples.inventory:Inventory --env-kwargs continuous true",
]


def without_decay(script: str) -> str:
    """The path of a copy of the script whose learning rates stay constant."""
    text = (ROOT / f"{script}.py").read_text()
    decay = "linear_schedule(first_lr, 0.0, agent.step, total)"
    assert text.count(decay) == 1, f"{script}.py no longer has the line that this edit replaces"
    text = text.replace(decay, "first_lr")
    RUNS.mkdir(parents=True, exist_ok=True)
    (path := RUNS / f"{script}_constant_rate.py").write_text(text)
    return str(path)


def plan() -> list[tuple[str, list[str], int]]:
    """Each command, with the table that shows it and its number of seeds."""
    recipes = [command[1:] for command in read_commands(ROOT / "benchmarks/recipes.txt")]
    ablations = [
        ["dqn.py", "--env-id", "CartPole-v1", "--no-layer-norm"],
        [without_decay("dqn"), "--env-id", "CartPole-v1"],
        [without_decay("ddpg"), "--env-id", "Pendulum-v1"],
        ["ddpg.py", "--env-id", "InvertedPendulum-v5", "--total-timesteps", "30000", "--compile", "--no-vary-noise"],
    ]
    return [
        *(("recipes", command, 3 if LONG & set(command) else 10) for command in recipes),
        *(("untuned", command.split(), 5) for command in UNTUNED),
        *(("units", command.split(), 5) for command in UNITS),
        *(("ablations", command, 5 if "--compile" in command else 10) for command in ablations),
    ]


def summarise(table: str, command: list[str], job: Job) -> dict[str, object]:
    run = Run.read(job.folder)
    assert run.result
    env_id, (steps, returns) = run.args["env_id"], run.curve("eval_return_mean")
    result = score(job.folder, 1000 if env_id in ("Pendulum-v1", "benchmarks.rescaled:pendulum") else 100)
    final = result["eval_return_mean"] / REWARD_FACTORS.get(env_id.partition(":")[2], 1)
    curve = " ".join(f"{x:.0f}:{y:.0f}" for x, y in zip(steps, returns, strict=True))
    values = [table, env_id, run.script, shlex.join(command[1:]), run.args["seed"], run.result["timesteps"]]
    return dict(zip(COLUMNS, [*values, round(final, 2), round(run.result["train_seconds"], 1), curve], strict=True))


def read() -> list[dict[str, str]]:
    return list(csv.DictReader(DATA.read_text().splitlines())) if DATA.exists() else []


def draw(rows: list[dict[str, str]]) -> None:
    env_ids = [env_id for _, env_id in sorted({(row["script"] == "ddpg", row["env_id"]) for row in rows})]
    figure, axes = panels(len(env_ids))
    for ax, env_id in zip(axes, env_ids, strict=True):
        for script, color in COLORS.items():
            texts = [row["curve"] for row in rows if (row["env_id"], row["script"]) == (env_id, script)]
            points = [np.array([point.split(":") for point in text.split()], dtype=float) for text in texts]
            band(ax, [(curve[:, 0], curve[:, 1]) for curve in points], script, color)
        ax.set(title=env_id, xlabel="environment steps", ylabel="return without exploration")
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
        ax.legend(frameon=False, fontsize="small")
    figure.savefig(ROOT / "docs/figures/scores.png")


def main(only: tuple[str, ...] = (), workers: int | None = None) -> None:
    """Run the recipes and score each final policy.

    Args:
        only: Run just the commands whose table or environment is named here, and keep the file's other rows.
        workers: How many runs go at once. By default one a core.
    """
    chosen = [entry for entry in plan() if not only or {entry[0], *entry[1]} & set(only)]
    work = [(table, words, job) for table, words, n in chosen for job in jobs([words], list(range(1, n + 1)), RUNS)]
    launch_jobs([job for _, _, job in work], workers)
    with ProcessPoolExecutor(workers, mp_context=get_context("spawn")) as pool:
        others = [pool.submit(*call) for call in baselines.CALLS if not only or "units" in only]
        new = list(pool.map(summarise, *zip(*work, strict=True)))
        new += [future.result() | {"table": "units", "env_id": "examples.inventory:Inventory"} for future in others]
    kept = [row for row in read() if only and not {row["table"], row["env_id"]} & set(only)]
    with open(DATA, "w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows([*kept, *new])
    draw([row for row in read() if row["table"] == "recipes"])


if __name__ == "__main__":
    tyro.cli(main)
