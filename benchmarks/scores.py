"""Run the defaults and the recipes over seeds, and rewrite scores.csv and its figures: python -m benchmarks.scores

Runs go to runs/scores, and are resumed from there for as long as their script's code stays the same.
"""

import csv
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tyro
from matplotlib.ticker import EngFormatter

from benchmarks import baselines
from benchmarks.runs import processes, train_and_score
from benchmarks.tasks import CONTINUOUS, DISCRETE, DQNS, HELD_OUT_CONTINUOUS, HELD_OUT_DISCRETE, LONG, Task
from docs.source import manual_edit, replaced, source
from plainrl.grid import jobs, read_commands
from plainrl.plot import COLORS, band, panels

ROOT = Path(__file__).parents[1]
DATA, RUNS = ROOT / "benchmarks/scores.csv", ROOT / "runs/scores"
COLUMNS = ["table", "env_id", "script", "flags", "seed", "steps", "score", "best", "seconds", "curve"]
DIGITS = {"score": 3, "best": 3, "seconds": 1}
CHEAP = ["CartPole-v1", "Acrobot-v1", "MountainCar-v0", "FrozenLake-v1", "CliffWalking-v1", "Pendulum-v1"]  # for SB3
UNITS = [
    "dqn.py --env-id benchmarks.rescaled:cartpole",
    "ddpg.py --env-id benchmarks.rescaled:pendulum",
    "dqn.py --env-id examples.inventory:Inventory",
    "ddpg.py --env-id examples.inventory:Inventory --env-kwargs continuous true",
]
TD3 = """--env-id Hopper-v5 --total-timesteps 1000000 --learning-rate 0.001 --actor-learning-rate 0.0005 --gamma 0.99
    --buffer-size 1000000 --batch-size 100 --learning-starts 10000 --tau 0.005 --exploration-noise 0.15
    --noise-reversion 1 --hidden-sizes 128 128 --eval-frequency 50000 --eval-episodes 3 --compile --no-normalize
    --no-vary-noise --no-layer-norm"""
Row = dict[str, Any]


def edited(script: str, name: str, *changes: str) -> str:
    """The path of an edited copy of the script."""
    RUNS.mkdir(parents=True, exist_ok=True)
    (path := RUNS / f"{name}.py").write_text(replaced(source(f"{script}.py"), *changes), encoding="utf-8")
    return str(path)


def td3() -> str:
    return edited("ddpg", "td3", *manual_edit("TD3"))


def without_decay(script: str) -> str:
    return edited(script, f"{script}_constant_rate", "linear_schedule(first_lr, 0.0, agent.step, total)", "first_lr")


def defaults(discrete: list[Task], continuous: list[Task]) -> list[list[str]]:
    commands = [task.command(script) for task in discrete for script in DQNS]
    return commands + [task.command("ddpg") for task in continuous]


def ablations() -> list[list[str]]:
    """The defaults with one addition taken out, each on a task where it shows."""
    task = {task.env_id: task for task in DISCRETE + CONTINUOUS}
    return [
        [*task["MountainCar-v0"].command("dqn"), "--no-layer-norm"],
        [without_decay("dqn"), "--env-id", "CartPole-v1", "--compile"],
        [without_decay("ddpg"), "--env-id", "Pendulum-v1", "--compile"],
        [*task["InvertedPendulum-v5"].command("ddpg"), "--no-vary-noise"],
    ]


def plan() -> Iterator[tuple[str, str, Callable[[], Row]]]:
    """For each row of scores.csv: its table, its environment, and the call that measures it."""
    recipes = [command[1:] for command in read_commands(ROOT / "benchmarks/recipes.txt")]
    ours = {
        "defaults": (defaults(DISCRETE, CONTINUOUS), 10),
        "held-out": (defaults(HELD_OUT_DISCRETE, HELD_OUT_CONTINUOUS), 5),
        "units": ([command.split() for command in UNITS], 5),
        "ablations": (ablations(), 5),
        "recipes": (recipes, 10),
        "td3": ([[td3(), *TD3.split()]], 3),
    }
    for table, (commands, seeds) in ours.items():
        for command in commands:
            env_id = command[2]
            count = 3 if any(task.env_id == env_id for task in LONG) else seeds
            for job in jobs([command], list(range(1, 1 + count)), RUNS):
                yield table, env_id, partial(train_and_score, job, also_best=table == "recipes" and "Hopper" in env_id)
            if command[0] in ("dqn.py", "ddpg.py") and (
                table == "defaults" and env_id in CHEAP or "Inventory" in env_id
            ):
                for seed in (1, 2, 3):
                    yield (
                        "sb3" if table == "defaults" else table,
                        env_id,
                        partial(baselines.stable_baselines3, command, seed),
                    )
    for name in baselines.RULES:
        yield "units", "examples.inventory:Inventory", partial(baselines.rule, name)


def read() -> list[dict[str, str]]:
    return list(csv.DictReader(DATA.read_text().splitlines())) if DATA.exists() else []


def draw(name: str, tasks: list[Task]) -> None:
    """The learning curves of the defaults."""
    figure, axes = panels(len(tasks), columns=4 if len(tasks) > 6 else 3)
    for ax, task in zip(axes, tasks, strict=True):
        rows = [row for row in read() if (row["table"], row["env_id"]) == ("defaults", task.env_id)]
        for script, color in COLORS.items():
            texts = [row["curve"] for row in rows if row["script"] == script]
            points = [np.array([point.split(":") for point in text.split()], dtype=float) for text in texts]
            band(ax, [(curve[:, 0], curve[:, 1]) for curve in points], script, color)
        ax.set(title=task.env_id, xlabel="environment steps", ylabel="return without exploration")
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
        if task.env_id.startswith("CliffWalking"):
            ax.set_yscale("symlog")  # a policy that walks in circles loses 30,000
    axes[0].legend(frameon=False, fontsize="small")
    figure.savefig(ROOT / f"docs/figures/scores_{name}.png")


def write(rows: list[Row]) -> None:
    with open(draft := DATA.with_suffix(".tmp"), "w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    draft.replace(DATA)  # so that a failure above loses no rows


def main(tables: tuple[str, ...] = (), envs: tuple[str, ...] = (), workers: int | None = None) -> None:
    """Train, and score each final policy. The rows that are not chosen stay as they are.

    Args:
        tables: Only these, of defaults, sb3, held-out, units, ablations, recipes and td3.
        envs: Only these environments.
        workers: How many runs go at once. By default one a core.
    """
    work = [
        (table, env, call) for table, env, call in plan() if table in (tables or [table]) and env in (envs or [env])
    ]
    if not work:
        raise SystemExit("error: no such table or environment")
    with processes(workers) as pool:
        parts: dict[tuple[str, str], list] = {}
        for table, env_id, call in work:
            parts.setdefault((table, env_id), []).append(pool.submit(call))
        for (table, env_id), futures in parts.items():
            new = [future.result() | {"table": table} for future in futures]
            new = [row | {key: round(row[key], DIGITS[key]) for key in DIGITS.keys() & row} for row in new]
            write([row for row in read() if (row["table"], row["env_id"]) != (table, env_id)] + new)
    draw("dqn", DISCRETE)
    draw("ddpg", CONTINUOUS)


if __name__ == "__main__":
    tyro.cli(main)
