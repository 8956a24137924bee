"""The table of scores, and the verdict on two variants."""

import math
import textwrap
from statistics import fmean, median_high, median_low

from plainrl.results import Run, window_for
from plainrl.stats import ENOUGH_SEEDS, improvement, improvement_interval, interval, iqm, p_value
from plainrl.variants import Groups

HEADER = ["environment", "variant", "steps", "finished", "final", "95% interval", "worst", "best", "best at", "reached"]
KEY = (
    "Scores are returns without exploration. Final and best are interquartile means over the finished seeds, worst is "
    "the lowest final score, and best at is the median step of a seed's best evaluation. Reached is the median step at "
    "which the averaged training return first came 90% of the way from its start to the leading variant's peak."
)


def table(groups: Groups) -> str:
    """A Markdown table with a row for each variant, then its key, then a verdict for each task with two variants."""
    rows = [HEADER]
    for name, labelled in groups.items():
        arrivals = reached(labelled)
        rows += [[name, label, *cells(runs), arrivals.get(label, "")] for label, runs in labelled.items()]
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    lines = [[cell.replace("|", r"\|") for cell in row] for row in zip(*columns, strict=True)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    grid = "\n".join("| " + " | ".join(map(str.ljust, line, widths, strict=True)) + " |" for line in lines)
    few = any(len(finals(runs)) < ENOUGH_SEEDS for labelled in groups.values() for runs in labelled.values())
    key = KEY + f" An interval needs {ENOUGH_SEEDS} finished seeds." * few
    verdicts = [f"{name}: {verdict(labelled)}" for name, labelled in groups.items() if len(labelled) == 2]
    return "\n\n".join([grid, textwrap.fill(key, 100), *verdicts])


def number(value: float) -> str:
    """Four significant digits, or all those before the point."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def finals(runs: list[Run]) -> list[float]:
    return [run.result["eval_return_mean"] for run in runs if run.result]


def cells(runs: list[Run]) -> list[str]:
    scores = finals(runs)
    counts = [f"{runs[0].args['total_timesteps']:,}", f"{len(scores)} of {len(runs)}"]
    if not scores:
        return counts + [""] * 5
    spread = " to ".join(map(number, interval(scores))) if len(scores) >= ENOUGH_SEEDS else ""
    bests, steps = zip(*(run.best() for run in runs if run.result), strict=True)
    final, best = number(float(iqm(scores))), number(float(iqm(bests)))
    return [*counts, final, spread, number(min(scores)), best, f"{median_high(steps):,.0f}"]


def reached(labelled: dict[str, list[Run]]) -> dict[str, str]:
    """How soon each variant's finished runs trained up to one goal. Evaluations are too far apart to tell."""
    window = window_for(run for runs in labelled.values() for run in runs)
    curves = {label: [run.training_curve(window) for run in runs if run.result] for label, runs in labelled.items()}
    curves = {label: seeds for label, seeds in curves.items() if seeds and all(len(x) for x, _ in seeds)}
    if not curves:
        return {}
    start = fmean(y[0] for seeds in curves.values() for _, y in seeds)
    peak = max(median_low(y.max() for _, y in seeds) for seeds in curves.values())
    if peak <= start:
        return {}
    goal = start + 0.9 * (peak - start)
    steps = {label: median_high(x[y >= goal].min(initial=math.inf) for x, y in curves[label]) for label in curves}
    when = {label: f"at {step:,.0f}" if step < math.inf else "never" for label, step in steps.items()}
    return {label: f"{number(goal)} {text}" for label, text in when.items()}


def verdict(pair: dict[str, list[Run]]) -> str:
    """Whether the final scores tell two variants apart."""
    (first, a), (second, b) = ((label, finals(runs)) for label, runs in pair.items())
    if not (a and b):
        return f"{second if a else first} has no finished run to compare."
    if improvement(a, b) < 0.5:
        (first, a), (second, b) = (second, b), (first, a)
    claim = f"a run of {first} ends above a run of {second} with probability {improvement(a, b):.2f}"
    if min(len(a), len(b)) < ENOUGH_SEEDS:
        return f"{claim}.\nThese seeds are too few to tell them apart: give each at least {ENOUGH_SEEDS}."
    low, high = improvement_interval(a, b)
    spread = f"95% interval {low:.2f} to {high:.2f}" if low < high else "no interval, as every resample gives the same"
    p = p_value(a, b)  # with few seeds the bootstrap alone is too bold, so an exact test must agree
    answer = "tell" if low > 0.5 and p < 0.05 else "do not tell"
    return f"{claim} ({spread}).\nThe seeds {answer} them apart (exact Mann-Whitney test, p = {p:.2g})."
