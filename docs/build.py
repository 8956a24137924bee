"""Refresh the parts of the pages that come from the source, and write index.html: python -m docs.build

Such a part stands between `<!-- name arguments -->` and `<!-- end -->`, where name is a function of this file.
"""

import difflib
import importlib
import json
import re
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

from benchmarks import tasks
from benchmarks.scores import read as read_scores
from docs.page.assemble import assemble
from docs.source import GENERATED, ROOT, Place, computed, definitions, source, tested
from plainrl.stats import ENOUGH_SEEDS, interval, iqm

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def table(header: str | list[str], rows: list[list[str]]) -> str:
    names = header.split(", ") if isinstance(header, str) else header
    lines = [names, ["---"] * len(names), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def code(name: str, *keys: str) -> str:
    lines, spans = source(name).splitlines(), definitions(name)
    return "```py\n" + "\n\n\n".join("\n".join(lines[spans[key][0] - 1 : spans[key][1]]) for key in keys) + "\n```"


def diff(name: str, context: str = "1") -> str:
    """Against dqn.py, from the first class on: the docstrings differ too."""
    old, new = (text[text.index("class Batch") :].splitlines() for text in (source("dqn.py"), source(name)))
    lines = list(difflib.unified_diff(old, new, n=int(context), lineterm=""))[3:]
    return "```diff\n" + "\n".join("@@" if line.startswith("@@") else line.rstrip() for line in lines) + "\n```"


def flags(script: str, *without: str) -> str:
    """The script's flags, less those that the other scripts have with the same default."""
    defaults, *others = (asdict(importlib.import_module(name).Args()) for name in (script, *without))
    rows = []
    for name, value in defaults.items():
        if not any(name in other and other[name] == value for other in others):
            meaning = re.findall(rf"\n    {name}: .*  # (.+)", source(f"{script}.py"))[0]
            shown = " ".join(map(str, value)) if isinstance(value, tuple | dict) else str(value)
            shown = {"None": "", "True": "on", "False": "off"}.get(shown, shown)
            rows.append([f"`--{name.replace('_', '-')}`", shown, meaning])
    return table("Flag, Default, Meaning", rows)


def formulas(*prefixes: str) -> str:
    """The formulas whose labels have these prefixes."""
    places = computed()
    chosen = [label for prefix in prefixes for label in places if label.startswith(prefix + "-")]
    return table("Label, Formula", [[f"`{label}`", places[label].text] for label in chosen])


def linked(*labels: str) -> str:
    """These formulas, each with a link to its line and one to its test's."""

    def link(place: Place) -> str:
        return f"[{Path(place.file).name}:{place.line}](../{place.file}#L{place.line})"

    places, tests = computed(), tested()
    rows = [[f"`{label}`", places[label].text, link(places[label]), link(tests[label])] for label in labels]
    return table("Label, Formula, Code, Test", rows)


def number(value: float) -> str:
    decimals = 0 if abs(value) >= 200 else 1 if abs(value) >= 10 else 2 if abs(value) >= 0.1 else 3
    return f"{value:,.{decimals}f}".replace("-", "−")


def headline(scores: list[float]) -> str:
    return f"**{number(float(iqm(scores)))}**"


def defaults(kind: str) -> str:
    """For each task, the IQM and the worst seed of each script. An IQM that misses its target is marked."""
    scripts, peer = (["ddpg"], "SB3 DDPG") if kind == "ddpg" else (tasks.DQNS, "SB3 DQN")
    chosen = (
        tasks.CONTINUOUS + tasks.HELD_OUT_CONTINUOUS if kind == "ddpg" else tasks.DISCRETE + tasks.HELD_OUT_DISCRETE
    )
    measured = [row for row in read_scores() if row["table"] in ("defaults", "held-out", "sb3")]
    rows = []
    for task in chosen:
        runs, cells = [row for row in measured if row["env_id"] == task.env_id], []
        for script in [*scripts, peer]:
            values = [float(run["score"]) for run in runs if run["script"] == script]
            missed = values and script != peer and task.target is not None and iqm(values) < task.target
            cells.append(f"{headline(values)}{' ✗' if missed else ''} ({number(min(values))})" if values else "")
        if runs:
            target = "held out" if task.target is None else f"{task.target:,}".replace("-", "−")
            rows.append([task.env_id, f"{int(runs[0]['steps']):,}", target, *cells])
    return table(["Environment", "Steps", "Target", *(f"`{script}`" for script in scripts), peer], rows)


def overview() -> str:
    """The defaults' IQMs for dqn.py and ddpg.py, on the tasks that have a target."""
    measured, rows = [row for row in read_scores() if row["table"] == "defaults"], []
    for script, chosen in [("dqn", tasks.DISCRETE), ("ddpg", tasks.CONTINUOUS)]:
        cells = []
        for task in chosen:
            values = [
                float(row["score"]) for row in measured if (row["script"], row["env_id"]) == (script, task.env_id)
            ]
            cells += [f"{task.env_id.rpartition('-')[0]} {headline(values)}"] if values else []
        rows.append([f"`{script}.py`", ", ".join(cells)])
    return table("Script, Scores", rows)


def scores(name: str) -> str:
    """One table of scores.csv. The ablations stand beside the defaults' runs of the same scripts, tasks and seeds.

    TD3 stands among the recipes, and a best.pt that was scored gets a row of its own.
    """

    def run(row: dict[str, str]) -> tuple[str, str, str]:
        return row["env_id"], row["script"].removesuffix("_constant_rate"), row["seed"]

    groups, every = defaultdict(list), read_scores()
    ablated = {run(row) for row in every if row["table"] == name == "ablations"}
    for row in sorted(every, key=lambda row: row["table"] in (name, "td3")):
        beside = {"defaults": run(row) in ablated, "td3": name == "recipes"}
        if row["table"] == name or beside.get(row["table"]):
            off = re.findall(r"--no-\S+", row["flags"]) if name == "ablations" else []
            script = f"`{' '.join([row['script'], *off])}`" if row["flags"] else row["script"]
            steps = f"{int(row['steps']):,}" if int(row["steps"]) else ""
            groups[row["env_id"], script, steps].append(float(row["score"]))
            if row["best"]:
                groups[row["env_id"], f"{script}, `best.pt`", steps].append(float(row["best"]))
    rows = []
    for key, values in sorted(groups.items(), key=lambda item: item[0][0]):
        spread = " to ".join(map(number, interval(values))) if len(values) >= ENOUGH_SEEDS else ""
        cells = [headline(values), spread, number(fmean(values)), number(min(values))]
        rows.append([*key, str(len(values)), *cells])
    return table("Environment, Script, Steps, Seeds, IQM, 95% interval, Mean, Worst seed", rows)


def measured(part: str) -> tuple[list[list[str]], int]:
    found = json.loads(source("benchmarks/speed.json")).get(part, {"rows": [], "rounds": 0})
    return [row.split(" | ") for row in found["rows"]], found["rounds"]


def speed(part: str) -> str:
    rows, rounds = measured(part)
    if not rows:
        return "**This has not been run, so there are no figures.**"
    runs = "one run" if rounds == 1 else f"the median of {rounds} runs"
    return f"{table(rows[0], rows[1:])}\n\nEach figure is from {runs}."


def headlines() -> str:
    rows = measured("peers")[0]
    pairs = [(row, rows[index + 1]) for index, row in enumerate(rows) if row[1] == "plainrl"]
    cells = [[", ".join(plain[0].split(", ")[:3]), plain[3], fast[3], plain[4], fast[4]] for plain, fast in pairs]
    return table("Work, × SB3, with `--compile`, × SBX, with `--compile`", cells)


def refreshed(page: Path) -> str:
    def replace(match: re.Match) -> str:
        name, *arguments = match[1].split()
        return f"<!-- {match[1]} -->\n{globals()[name](*arguments)}\n<!-- end -->"

    return GENERATED.sub(replace, page.read_text())


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page))
    (ROOT / "docs/index.html").write_text(assemble(), encoding="utf-8")
