"""Finding run folders, and reading them."""

import csv
import io
import json
import math
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from plainrl import Refusal
from plainrl.digest import code_digest
from plainrl.stats import interval, iqm

__all__ = ["TRAINING", "Curve", "Run", "column_name", "find_runs", "interval", "iqm", "note", "window_for"]

TRAINING = "episode_return"
Curve = tuple[np.ndarray, np.ndarray]


class NotARun(Refusal):
    """The folder's config.json is some other program's, or is damaged."""


def note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)


@dataclass(eq=False)
class Run:
    folder: Path
    source: Path  # where the script lay
    code: str | None  # the digest of the folder's copy of it; None in format 1, which has no copy
    network: str | None
    args: dict[str, Any]
    rows: dict[int, dict[str, str]]  # metrics.csv, by line number
    result: dict[str, Any] | None  # None until the run has finished

    @classmethod
    def read(cls, folder: Path) -> Run:
        try:
            config = json.loads((folder / "config.json").read_bytes())
            source, args = Path(config["script"]), config["args"]
            _, _, total = args["env_id"], args["seed"], args["total_timesteps"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise NotARun(f"{folder / 'config.json'} does not describe a run ({error!r})") from error
        try:
            path = folder / "script.py"
            code = code_digest(path) if path.exists() else None
            path = folder / "result.json"
            result = json.loads(path.read_bytes()) if path.exists() else None
            if result and result["timesteps"] < total:  # the run has since been carried on
                result = None
            path = folder / "metrics.csv"
            rows = read_rows(path, finished=bool(result)) if path.exists() else {}
        except UnicodeError as error:
            raise Refusal(f"{path} is not UTF-8 text: save it as UTF-8") from error
        except (OSError, ValueError, KeyError, TypeError, SyntaxError, csv.Error) as error:
            raise Refusal(f"cannot read {path}: {error!r}") from error
        return cls(folder, source, code, config.get("network"), args, rows, result)

    @property
    def script(self) -> str:
        return self.source.stem

    def curve(self, column: str) -> Curve:
        """The timesteps at which the column has a value, and those values, with the final evaluation's."""
        column = column_name(column)
        lines = [line for line, row in self.rows.items() if row.get(column, "").lower() not in ("", "nan")]
        points = {self.number(line, "timestep"): self.number(line, column) for line in lines}
        if self.result and column in self.result:
            points[self.result["timesteps"]] = self.result[column]
        steps = sorted(points)
        return np.array(steps), np.array([points[step] for step in steps])

    def training_curve(self, window: float) -> Curve:
        """At each episode's end, the mean return of the episodes that ended within half a window of it."""
        x, y = self.curve(TRAINING)
        sums = np.cumsum([0, *y])
        first, last = np.searchsorted(x, x - window / 2), np.searchsorted(x, x + window / 2, side="right")
        y = (sums[last] - sums[first]) / (last - first)
        if self.result and len(x) and x[-1] < self.result["timesteps"]:  # or a mean would jump as seeds drop out
            return np.append(x, self.result["timesteps"]), np.append(y, y[-1])
        return x, y

    def number(self, line: int, column: str) -> float:
        text = self.rows[line].get(column, "")
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value) or (column == "timestep" and not value.is_integer()):
            where, example = self.folder / "metrics.csv", "1234" if column == "timestep" else "-1234.5"
            raise Refusal(f"{where}, line {line}: {column} is {text!r}, not a plain number such as {example}")
        return value

    def best(self) -> tuple[float, float]:
        """The mean return of a finished run's best evaluation, and the first timestep at which it was reached."""
        if self.result and "best_return_mean" in self.result:
            return self.result["best_return_mean"], self.result["best_timestep"]
        steps, returns = self.curve("eval_return_mean")
        return returns.max(), steps[returns.argmax()]


def window_for(runs: Iterable[Run]) -> float:
    """The steps over which to average these runs' training returns: a round number near a twentieth of the longest."""
    longest = max(run.curve("timestep")[0].max(initial=0) for run in runs)
    return float(f"{longest / 20:.1g}")


def column_name(text: str) -> str:
    return "_".join(text.lower().replace("-", " ").split())


def read_rows(path: Path, finished: bool) -> dict[int, dict[str, str]]:
    text = path.read_text(encoding="utf-8-sig")
    if not finished:  # the last line may be half written
        text = text[: text.rfind("\n") + 1]
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader if "".join(cells).strip()]
    if not lines:
        return {}
    (first, names), *rows = lines
    header = [column_name(name) for name in names]
    if "timestep" not in header:
        raise Refusal(f"{path}, line {first}: the file must begin with its header, which has a column timestep")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise Refusal(f"{path}, line {line}: there are {len(cells)} cells for {len(header)} columns")
    return {line: dict(zip(header, cells, strict=False)) for line, cells in rows}


def find_runs(paths: Iterable[Path]) -> list[Run]:
    """The runs in these folders, at any depth and through links, each once."""
    runs, seen = [], set()
    for path in paths:
        if not path.expanduser().exists():
            raise Refusal(f"{path} does not exist")
        walk = os.walk(path.expanduser(), followlinks=True, onerror=lambda error: note(f"passed over: {error}"))
        for name, subfolders, files in walk:
            folder = Path(name)
            if folder.resolve() in seen:
                subfolders.clear()
                continue
            seen.add(folder.resolve())
            subfolders.sort()
            for link in [folder / file for file in files if (folder / file).is_symlink()]:
                if not link.exists():
                    note(f"passed over: {link} is a broken link")
            try:
                runs += [Run.read(folder)] if {"config.json", "metrics.csv"} & set(files) else []
            except NotARun as error:
                note(f"passed over: {error}")
    if not runs:
        raise Refusal("found no runs: a run's folder has a config.json")
    return runs
