"""`plainrl plot`, on run folders written by hand."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from plainrl import Refusal
from plainrl.plot import curves, plot
from plainrl.results import Run
from run_folders import groups, write_run


def legend(figure):
    return figure.subfigs[0].legends[0]


def test_runs_of_unequal_length_and_runs_still_going(capsys):
    write_run("1", score=3)
    write_run("2", points=[(10, 3), (20, 6)], tail="25,99,0,99")  # its last row is half written
    write_run("3", points=[])
    [line] = curves(groups(), "eval_return_mean").axes[0].lines
    x, y = line.get_data()
    assert (x[0], y[0], x[-1], y[-1]) == (10, 2, 30, 3)
    assert np.interp([15, 25], x, y) == approx([3, 2.5])  # both runs, then the longer one alone
    assert "runs/3 has no eval_return_mean to draw" in capsys.readouterr().err


def test_a_dense_column_is_averaged():
    write_run("1", points=[(2 * i, i % 2) for i in range(1, 10_001)])
    assert curves(groups(), "eval_return_mean").axes[0].lines[0].get_ydata()[:-1] == approx(0.5, abs=0.02)


def test_a_curve_does_not_reach_back_before_its_first_value():
    write_run("1", score=3)
    write_run("2", points=[], score=100)
    assert curves(groups(), "eval_return_mean").axes[0].lines[0].get_ydata()[0] == 1


def test_the_moving_average_is_centred_and_reaches_a_finished_runs_end():
    run = Run.read(write_run("1", points=[(2, 0), (4, 6), (6, 3), (20, 8)], score=100))
    assert [list(values) for values in run.training_curve(4)] == [[2, 4, 6, 20, 30], [3, 3, 4.5, 8, 8]]


def test_the_default_curve_shows_learning_that_precedes_the_first_evaluation():
    rows = "".join(f"{step},{min(step, 4000)},0,\n" for step in range(100, 20_001, 100))
    write_run("1", points=[], tail=rows, score=4000, total_timesteps=20_000)
    [ax] = curves(groups(), "episode_return").axes
    x, y = ax.lines[0].get_data()
    assert x[0] == 100 and np.interp([1000, 3000, 10_000], x, y) == approx([1000, 3000, 4000], abs=100)
    assert ax.get_ylabel() == "training return, with exploration"
    assert ax.texts[0].get_text() == "1 seed; moving average over 1,000 steps"


@pytest.mark.parametrize(("seeds", "top", "caption"), [(4, 60, "their range"), (5, 36, "its 95% interval")])
def test_too_few_seeds_get_their_range_and_no_interval(seeds, top, caption):
    """One seed scores 60 and the others 0. Of five draws, 3 or more are it with chance 0.06, and 4 with 0.007."""
    for seed in range(seeds):
        write_run(str(seed), points=[(10, 0 if seed else 60)], score=0 if seed else 60)
    [ax] = curves(groups(), "eval_return_mean").axes
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == top
    assert ax.texts[0].get_text().startswith(f"Mean of {seeds} seeds, with {caption}")


@pytest.mark.parametrize("count", [2, 14])
def test_the_legend_is_whole_and_covers_nothing(count):
    for i in range(count):
        write_run(str(i), gamma=f"{i} and some more words that make a long label")
    figure = curves(groups(), "loss")
    figure.draw_without_rendering()
    box, [ax] = legend(figure).get_window_extent(), figure.axes
    assert not box.overlaps(ax.get_tightbbox()) and all(figure.bbox.contains(*corner) for corner in box.corners())
    assert len({(line.get_color(), line.get_linestyle()) for line in ax.lines}) == count


def test_names_stay_text():
    write_run("1", script="_mine $x^$.py", env_id="$y_$")
    figure = curves(groups(), "loss")
    figure.savefig("a.png")  # as mathematics, both names would fail to parse
    assert [text.get_text() for text in legend(figure).get_texts()] == ["_mine $x^$"]


def test_the_command(capsys):
    write_run("1", score=3)
    write_run("2", score=5)
    plot([Path("runs"), Path("runs/1")], output=Path("new/a.png"))
    assert "| 2 of 2   | 4     | 3 " in capsys.readouterr().out
    assert Path("new/a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("folder", "options", "message"),
    [
        ("runs", {"column": "los"}, "have timestep, episode_return, loss"),
        ("none", {}, "does not exist"),
        ("runs/1/script.py", {}, "found no runs"),
        ("runs", {"output": Path("figure")}, "such as .png"),
        ("runs", {"output": Path("runs/1/script.py/a.png")}, "cannot write"),
    ],
)
def test_refusals(folder, options, message):
    write_run("1")
    with pytest.raises(Refusal, match=message):
        plot([Path(folder)], **options)
