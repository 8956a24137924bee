"""`plainrl plot`: learning curves over seeds, and a table of scores."""

import math
import textwrap
from collections.abc import Sequence
from itertools import cycle, product
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import EngFormatter

from plainrl import Refusal
from plainrl.results import TRAINING, Curve, Run, column_name, find_runs, note, window_for
from plainrl.stats import ENOUGH_SEEDS, interval
from plainrl.table import table
from plainrl.variants import Groups, group

COLORS = {"dqn": "#0072B2", "double_dqn": "#D55E00", "nstep_dqn": "#009E73", "per_dqn": "#CC79A7", "ddpg": "#E69F00"}
MORE_COLORS = ["#000000", "#56B4E9", "#882255", "#999933", "#332288", "#888888"]
Y_LABELS = {TRAINING: "training return, with exploration", "eval_return_mean": "return without exploration"}


def plot(folders: list[Path], /, column: str = TRAINING, output: Path = Path("curves.png")) -> None:
    """Draw learning curves, with a panel for each environment, and print a table of scores.

    Args:
        folders: Run folders, or folders that hold them.
        column: The column of metrics.csv to draw. By default the training episodes' returns; eval_return_mean gives
            the evaluations without exploration.
        output: The figure's file: .png, .svg or .pdf.
    """
    if output.suffix[1:].lower() not in Figure().canvas.get_supported_filetypes():
        raise Refusal(f"--output {output} must end in a picture's format, such as .png, .svg or .pdf")
    runs, column = find_runs(folders), column_name(column)
    columns = list(dict.fromkeys(name for run in runs for name in next(iter(run.rows.values()), ())))
    if columns and column not in columns:
        raise Refusal(f"--column {column} is not in these runs, which have {', '.join(columns)}")
    groups = group(runs)
    print(f"{table(groups)}\n")
    draw(groups, output.expanduser(), column)


def draw(groups: Groups, output: Path, column: str = TRAINING) -> None:
    figure = curves(groups, column)
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(output)
    except OSError as error:
        raise Refusal(f"cannot write {output}: {error}") from error
    print(f"the curves are in {output}")


def panels(count: int, columns: int = 3) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(max(6, 3.7 * columns), 3.3 * rows), dpi=110, layout="constrained")
    return figure, [plain(figure.add_subplot(rows, columns, i + 1)) for i in range(count)]


def plain(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    return ax


def band(ax: Axes, seeds: Sequence[Curve], label: str, color: str | None = None, style: str = "-") -> None:
    """Draw the mean over seeds with its 95% bootstrap interval, or with their range where they are too few for one.
    Each seed counts as far as it has run."""
    seeds = [(x, y) for x, y in seeds if len(x)]
    if not seeds:
        return
    start, end = min(x[0] for x, _ in seeds), max(x[-1] for x, _ in seeds)
    grid = np.linspace(start, end, 100)
    if any(len(x) > len(grid) for x, _ in seeds):  # average dense columns, rather than skip most of their rows
        seeds = [binned(x, y, (end - start) / len(grid)) for x, y in seeds]
    slack = (end - start) / 20  # seeds are first evaluated at slightly different steps, where their episodes end
    values = np.array([np.where(grid < x[0] - slack, np.nan, np.interp(grid, x, y, right=np.nan)) for x, y in seeds])
    present = [column[~np.isnan(column)] for column in values.T]
    grid, present = grid[[len(column) > 0 for column in present]], [column for column in present if len(column)]
    marker = "o" if start == end else None
    (line,) = ax.plot(grid, [column.mean() for column in present], style, color=color, label=label, marker=marker)
    spreads = [interval(y, np.mean) if len(y) >= ENOUGH_SEEDS else (y.min(), y.max()) for y in present]
    low, high = np.transpose(spreads)
    ax.fill_between(grid, low, high, color=line.get_color(), alpha=0.18, linewidth=0)


def binned(x: np.ndarray, y: np.ndarray, width: float) -> Curve:
    """The mean of y in each stretch of x, placed at the stretch's last x."""
    _, first, counts = np.unique(x // width, return_index=True, return_counts=True)
    return x[first + counts - 1], np.add.reduceat(y, first) / counts


@matplotlib.rc_context({"text.parse_math": False, "font.size": 12, "lines.linewidth": 2})
def curves(groups: Groups, column: str) -> Figure:
    """A panel for each task, with its legend underneath. One panel alone has the shape of a slide."""
    columns = math.ceil(math.sqrt(len(groups)))
    rows = math.ceil(len(groups) / columns)
    figure = Figure(dpi=200, layout=ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.07))
    looks, legend_height = styles(groups), 0.0
    parts = figure.subfigures(rows, columns, squeeze=False).flat
    for part, (name, labelled) in zip(parts, groups.items(), strict=False):
        ax = plain(part.add_subplot())
        labels = panel(ax, labelled, column, looks)
        ax.set_title(textwrap.fill(name, 60), fontsize="x-large", pad=22)
        if labels:
            across = max(1, min(len(labels), 76 // (max(map(len, labels)) + 7)))
            legend = part.legend(ax.lines, [""] * len(labels), loc="outside lower center", ncols=across, frameon=False)
            for text, label in zip(legend.get_texts(), labels, strict=True):
                text.set_text(textwrap.fill(label, 60))  # only now, as a legend would skip a label that begins with _
            legend_height = max(legend_height, legend.get_window_extent().height / figure.dpi)
    figure.set_size_inches(8 * columns, max(4.5, 4 + legend_height) * rows)
    return figure


def styles(groups: Groups) -> dict[str, tuple[str, str]]:
    """A line style and a colour for each label, the same in every panel. The five scripts keep their own colours."""
    labels = dict.fromkeys(label for labelled in groups.values() for label in labelled)
    free = [color for script, color in COLORS.items() if script not in labels] + MORE_COLORS
    spare = cycle(product(["-", "--", ":", "-."], free))
    return {label: ("-", COLORS[label]) if label in COLORS else next(spare) for label in labels}


def panel(ax: Axes, labelled: dict[str, list[Run]], column: str, looks: dict[str, tuple[str, str]]) -> list[str]:
    """Draw one task's variants, say above them what is drawn, and return the legend's labels."""
    window = window_for(run for runs in labelled.values() for run in runs)
    counts, ragged = {}, False
    for label, runs in labelled.items():
        seeds = [run.training_curve(window) if column == TRAINING else run.curve(column) for run in runs]
        for run in [run for run, (x, _) in zip(runs, seeds, strict=True) if not len(x)]:
            note(f"{run.folder} has no {column} to draw")
        if count := sum(len(x) > 0 for x, _ in seeds):
            style, color = looks[label]
            band(ax, seeds, label, color, style)
            counts[label], ragged = count, ragged or not all(run.result for run in runs)
    averaging = f"; moving average over {window:,.0f} steps" if column == TRAINING else ""
    if counts:
        text = caption(set(counts.values()), ragged) + averaging
        ax.text(0.5, 1.02, text, transform=ax.transAxes, ha="center", va="bottom", fontsize=9.5, color="0.35")
    for shade in ax.collections:
        shade.set_alpha(min(0.18, 0.36 / len(counts)))  # many bands together must not hide the lines
    ax.set(xlabel="environment steps", ylabel=Y_LABELS.get(column, column.replace("_", " ")), xlim=(0, None))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    alike = len(set(counts.values())) == 1
    return [label if alike else f"{label}, {seeds_in_words(count)}" for label, count in counts.items()]


def seeds_in_words(count: int) -> str:
    return f"{count} seed{'s' * (count > 1)}"


def caption(counts: set[int], ragged: bool) -> str:
    """What the lines and the bands are, given the curves' numbers of seeds and whether some seeds stop early."""
    if counts == {1}:
        return "1 seed"
    mean = f"Mean of {seeds_in_words(max(counts)) if len(counts) == 1 else 'the seeds'}"
    if max(counts) < ENOUGH_SEEDS:
        return f"{mean}, with their range shaded"
    return f"{mean}, with its 95% interval" + f" (range below {ENOUGH_SEEDS})" * (ragged or min(counts) < ENOUGH_SEEDS)
