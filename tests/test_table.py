"""The table of scores, and its verdict on two variants."""

import json

import pytest

from plainrl.table import table
from run_folders import column, groups, write_run


def write_seeds(script, scores):
    for seed, score in enumerate(scores):
        write_run(f"{script}/{seed}", script=f"{script}.py", score=score)


def test_only_finished_runs_are_scored():
    write_run("1", score=3)
    write_run("2", points=[(10, 3), (20, 60)])
    write_run("3", points=[])
    cells = [column(name)["dqn"] for name in ("environment", "steps", "finished", "final", "worst", "best")]
    assert cells == ["Toy-v0", "30", "1 of 3", "3", "3", "3"]


def test_a_run_that_is_being_carried_on_is_not_finished():
    folder = write_run("1", total_timesteps=60)
    (folder / "result.json").write_text(json.dumps(dict(timesteps=30, eval_return_mean=3)))
    assert column("finished") == {"dqn": "0 of 1"}


def test_the_best_policy_is_the_results_or_in_format_1_the_first_best_evaluation():
    write_run("1", score=3, best=(8, 20))
    write_run("2", script="a.py", code=None, points=[(10, 7), (20, 7)], score=3)
    write_run("3", script="b.py", code=None, score=3)
    assert column("best") == {"dqn": "8", "a": "7", "b": "3"}
    assert column("best at") == {"dqn": "20", "a": "10", "b": "30"}


def test_the_best_is_an_iqm_and_its_step_a_median():
    for seed, best in enumerate([(0, 10), (4, 10), (5, 20), (9, 30), (100, 300)]):
        write_run(str(seed), score=0, best=best)
    assert (column("best"), column("best at")) == ({"dqn": "6"}, {"dqn": "20"})


def test_how_soon_each_variant_reached_one_goal():
    """All start at 10 and the leader peaks at 110, so the goal is 100."""
    returns = dict(
        fast=[[10, 110, 110, 50], [10, 99, 110, 110], [10, 100, 500, 110]],
        slow=[[10, 10, 10, 105], [10, 10, 105, 105], [10, 10, 10, 10]],
        stuck=[[10, 99, 99, 99]],
    )
    for script, seeds in returns.items():
        for seed, values in enumerate(seeds):
            points = zip([100, 200, 300, 400], values, strict=True)
            write_run(f"{script}/{seed}", f"{script}.py", points, score=0, total_timesteps=400)
    assert column("reached") == {"fast": "100 at 200", "slow": "100 at 400", "stuck": "100 never"}


@pytest.mark.parametrize(("score", "text"), [(0.020134, "0.02013"), (-86.434, "-86.43"), (179_012.3, "179,012")])
def test_significant_digits(score, text):
    write_run("1", score=score)
    assert column("final") == {"dqn": text}


def test_an_interval_needs_five_seeds():
    write_seeds("four", [1, 2, 3, 4])
    write_seeds("five", [0, 0, 0, 3, 3])  # a resample has no 3 in its middle with chance 0.34, and only 3s with 0.09
    assert column("95% interval") == {"four": "", "five": "0 to 3"}
    assert "An interval needs 5 finished seeds." in " ".join(table(groups()).split())


@pytest.mark.parametrize(
    ("old", "new", "claim", "answer"),
    [
        ([1, 2, 3], [4, 5, 6], "new ends above a run of old with probability 1.00.", "too few to tell"),
        ([5, 6, 7, 8, 9], [1, 2, 3, 4], "old ends above a run of new with probability 1.00.", "too few to tell"),
        ([1, 2, 3, 4, 5], [6, 7, 8, 9, 10], "1.00 (no interval", "seeds tell them apart"),
        ([1, 2, 3, 4, 6], [5, 7, 8, 9, 10], "0.96 (95% interval 0.", "seeds tell them apart"),
        ([1, 2, 3, 6, 7], [4.5, 6.5, 8, 9, 10], "0.88 (95% interval 0.6", "do not tell"),  # p is 14 / 252
        ([1, 3, 5, 7, 9], [2, 4, 6, 8, 10], "0.60 (95% interval 0.2", "do not tell"),
        ([500] * 5, [500] * 5, "0.50 (no interval", "do not tell"),
        ([1], [None], "Toy-v0: new", "has no finished run"),
    ],
)
def test_the_verdict_on_two_variants(old, new, claim, answer):
    write_seeds("old", old)
    write_seeds("new", new)
    text = table(groups())
    assert claim in text and answer in text
