"""Run folders written by hand, and what the companion makes of them."""

import json
from pathlib import Path

from plainrl.results import find_runs
from plainrl.table import table
from plainrl.variants import group


def write_run(name, script="dqn.py", points=((10, 1), (20, 2)), score=None, tail="", code="x = 1", best=None, **args):
    """Each point is a row whose training and evaluation returns agree. Without code, the folder is of format 1."""
    (folder := Path("runs", name)).mkdir(parents=True)
    config = dict(script=str(Path(script).absolute()))
    if code:
        (folder / "script.py").write_bytes(code.encode())
        config["network"] = args.pop("network", "Linear")
    args = dict(env_id="Toy-v0", seed=folder.name, gamma=0.9, total_timesteps=30) | args
    (folder / "config.json").write_text(json.dumps(config | dict(args=args)))
    lines = "".join(f"{x - 1},,0,\r\n{x},{y},0,{y}\r\n" for x, y in points)
    (folder / "metrics.csv").write_bytes(f"timestep,episode_return,loss,eval_return_mean\r\n{lines}{tail}".encode())
    if score is not None:
        result = dict(timesteps=args["total_timesteps"], eval_return_mean=score)
        result |= dict(best_return_mean=best[0], best_timestep=best[1]) if best else {}
        (folder / "result.json").write_text(json.dumps(result))
    return folder


def groups(*folders):
    return group(find_runs(map(Path, folders or ["runs"])))


def column(name):
    """One column of the table, by variant."""
    lines = [line[2:-2].split(" | ") for line in table(groups()).splitlines() if line.startswith("|")]
    header, _, *rows = [[cell.strip() for cell in line] for line in lines]
    return {row[1]: row[header.index(name)] if name in header else "" for row in rows}
