"""Which folders count as runs, which runs are pooled, and what they are called."""

import shutil
from pathlib import Path

import pytest

from helpers import ROOT
from plainrl import Refusal
from plainrl.results import Run
from run_folders import column, groups, write_run


def test_other_scripts_environments_and_settings_are_never_pooled():
    write_run("1")
    write_run("2", gamma=0.5)
    write_run("3", script="per_dqn.py")
    write_run("4", env_id="Other-v0", env_kwargs={"slippery": "False"})
    assert {env_id: list(labels) for env_id, labels in groups().items()} == {
        "Other-v0 slippery=False": ["dqn"],
        "Toy-v0": ["dqn gamma=0.9", "dqn gamma=0.5", "per_dqn"],
    }


def test_a_setting_in_which_two_scripts_differ_is_shown():
    write_run("1")
    write_run("2", script="nstep_dqn.py", gamma=0.5, n_step=3)
    assert list(column("final")) == ["dqn gamma=0.9", "nstep_dqn gamma=0.5"]


@pytest.mark.parametrize(
    ("before", "after"),
    [({}, dict(code="x = 2")), ({}, dict(network="Conv2d")), ({}, {}), (dict(code=None), dict(code=None))],
    ids=["code", "network", "something unrecorded", "format 1"],
)
@pytest.mark.parametrize("places", [["/1", "/2"], [""]], ids=["grids", "single runs"])
def test_before_and_after_an_edit(before, after, places):
    for seed, place in enumerate(places):
        write_run(f"before{place}", seed=seed, score=3, **before)
        write_run(f"after{place}", seed=seed, score=8, **after)
    assert column("final") == {"dqn (before)": "3", "dqn (after)": "8"}


def test_versions_in_one_folder_are_named_for_their_code(capsys):
    Path("dqn.py").write_text("x = 2")
    for seed, code in enumerate([None, "x = 1", "x = 2"]):
        write_run(f"dqn_Toy-v0_seed{seed}", code=code, score=seed)
    old = f"dqn (code {Run.read(Path('runs/dqn_Toy-v0_seed1')).code})"
    assert column("final") == {"dqn (code unknown)": "0", old: "1", "dqn (current code)": "2"}
    assert f"{old} is the version that made runs/dqn_Toy-v0_seed1" in capsys.readouterr().err


def test_an_edit_is_shown_even_where_the_flags_differ_too():
    write_run("before/1")
    write_run("after/1", code="x = 2", gamma=0.5, normalize=True)
    assert set(column("final")) == {"dqn gamma=0.9 (before)", "dqn gamma=0.5 (after)"}


def test_a_flag_that_only_some_runs_of_format_1_have_is_shown():
    write_run("1", code=None)
    write_run("2", code=None, tau=0.1)
    assert list(column("final")) == ["dqn", "dqn tau=0.1"]


def test_comments_docstrings_and_line_ends_are_not_code():
    write_run("1", code="x = [1, 'a']\n")
    write_run("2", code='\ufeff"""Why."""\r\n\r\nx = [  # γ\r\n    1, "a",\r\n]')
    assert column("finished") == {"dqn": "0 of 2"}


def test_a_repeated_seed_counts_once_and_says_so(capsys):
    write_run("1", seed=1, points=[(10, 1)])
    write_run("2", seed=1, score=3)
    assert column("finished") == {"dqn": "1 of 1"}
    assert "runs/1 repeats seed 1 of runs/2" in capsys.readouterr().err


def test_whatever_is_pooled_in_doubt_is_named(capsys):
    write_run("a", code=None, seed=1, score=1)
    write_run("b", code=None, seed=1, score=2)
    write_run("c", code=None, seed=2, score=6, device="cuda")
    assert column("final") == {"dqn": "3"}
    notes = capsys.readouterr().err
    assert "different outcomes in runs/a and runs/b" in notes and "differ in device" in notes and "flags alone" in notes


def test_the_order_and_spelling_of_env_kwargs_do_not_count():
    write_run("1", env_kwargs={"slippery": "false", "p": ".50", "map": "a"})
    write_run("2", env_kwargs={"map": "a", "p": "0.5", "slippery": "FALSE"})
    write_run("3", env_kwargs={"map": "A", "p": "0.5", "slippery": "False"})
    sizes = {name: len(labelled["dqn"]) for name, labelled in groups().items()}
    assert sizes == {"Toy-v0 map=a p=0.5 slippery=False": 2, "Toy-v0 map=A p=0.5 slippery=False": 1}


def test_links_are_followed_and_each_run_counts_once(capsys):
    write_run("1")
    write_run("2").rename("far")
    for name, target in dict(linked="../far", again="1", loop=".", broken="nowhere").items():
        Path("runs", name).symlink_to(target)
    assert column("finished") == {"dqn": "0 of 2"}
    assert capsys.readouterr().err == "note: passed over: runs/broken is a broken link\n"


@pytest.mark.parametrize("text", ['{"theme": "dark"}', "[1]", "// a comment\n{}", '{"script": "a.py", "args": []}'])
def test_an_unrelated_config_is_passed_over_by_name(text, capsys):
    write_run("1")
    Path("runs/config.json").write_text(text)
    assert column("finished") == {"dqn": "0 of 1"}
    assert "passed over: runs/config.json" in capsys.readouterr().err


def test_real_folders_of_format_1():
    shutil.copytree(ROOT / "tests/fixtures/format-1", "runs")
    assert list(column("finished")) == ["dqn", "double_dqn", "nstep_dqn", "per_dqn", "ddpg"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufefftimestep,loss\r\n10,0.5\r\n20,2",
        '"timestep", "loss"\n\n10 , "0.5"\n,\n20,2.0,\n',
        "Timestep;Loss\n10;0.5\n15;nan\n20;2\n",
        "timestep\tloss\n10\t0.5\n20\t2\n",
        "loss,timestep\r2,20\r0.5,10\r",
    ],
)
def test_metrics_as_a_spreadsheet_saves_them(text):
    folder = write_run("1", score=3)
    (folder / "metrics.csv").write_bytes(text.encode())
    assert [list(values) for values in Run.read(folder).curve("loss")] == [[10, 20], [0.5, 2]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"timestep;loss\n10;0,5\n", "line 2: loss is '0,5', not a plain number"),
        (b"My results\ntimestep,loss\n", "line 1: the file must begin with its header"),
        (b"timestep,loss\n10,0,5\n", "line 2: there are 3 cells for 2 columns"),
        (b"timestep,loss\nTotal,1\n", "line 2: timestep is 'Total'"),
        ("timestep,loss\n".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_metrics_that_cannot_be_read_for_sure(data, message):
    folder = write_run("1", score=3)
    (folder / "metrics.csv").write_bytes(data)
    with pytest.raises(Refusal, match=f"runs/1/metrics.csv.*{message}"):
        Run.read(folder).curve("loss")
