"""The five scripts stand alone, and what they share has not drifted."""

import ast
import difflib
import re
import sys
from collections import Counter
from dataclasses import asdict

import pytest

import ddpg
import double_dqn
import dqn
from helpers import DQNS, ROOT, SCRIPTS, each

ALL_FIVE = """header linear_schedule mlp Units ReplayBuffer.batch FILE SCRIPT LONGEST_EPISODE Refusal require
    require_range require_memory finite compiled merged Pairs literal seed_globals flatten Adapter make_env evaluate Log
    train main""".split()  # noqa: SIM905
FOUR_DQNS = ["QNetwork", "adapt_actions", "Agent"]


def source(script):
    return (ROOT / f"{script.__name__}.py").read_text()


def definitions(script):
    """The text of each top-level definition and method. `header` is the PEP 723 block and the imports."""
    lines, tree = source(script).splitlines(), ast.parse(source(script))

    def text(node):
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        return "\n".join(lines[first - 1 : node.end_lineno]) + "\n"

    found = {"header": "\n".join(lines[: tree.body[0].lineno - 1])}
    for node in tree.body[1:]:
        if isinstance(node, ast.Import | ast.ImportFrom):
            found["header"] += text(node)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = text(node)
            found |= {f"{node.name}.{part.name}": text(part) for part in node.body if isinstance(part, ast.FunctionDef)}
        else:
            found["main" if isinstance(node, ast.If) else node.targets[0].id] = text(node)
    return found


@pytest.mark.parametrize("name", ALL_FIVE + FOUR_DQNS)
def test_a_shared_definition_is_identical(name):
    texts = {script.__name__: definitions(script)[name] for script in (SCRIPTS if name in ALL_FIVE else DQNS)}
    [(usual, _)] = Counter(texts.values()).most_common(1)
    assert not (drifted := [script for script in texts if texts[script] != usual]), f"{name} has drifted in {drifted}"


def test_the_lists_above_are_complete():
    common = set.intersection(*(set(definitions(script).items()) for script in DQNS))
    assert {name for name, _ in common if "." not in name} <= {*ALL_FIVE, *FOUR_DQNS}


@each(DQNS[1:])
def test_a_variant_is_dqn_plus_a_few_lines(script):
    changed = [line for line in difflib.ndiff(*(source(s).splitlines() for s in (dqn, script))) if line[0] in "+-"]
    assert len(changed) <= {"double_dqn": 20, "nstep_dqn": 60, "per_dqn": 110}[script.__name__]
    assert asdict(dqn.Args()).items() <= asdict(script.Args()).items()


@each(SCRIPTS)
def test_a_script_is_ordinary_pytorch(script):
    assert not re.search(r"[. ]_[a-z]\w*[.(]|mkldnn|get_capabilities", source(script))
    assert all(habit in source(script) for habit in ["nn.Linear", "torch.optim.Adam", ".zero_grad()", ".backward()"])
    assert len(definitions(script)["train"].splitlines()) <= 40


def test_the_buffer_is_the_same_wherever_the_idea_leaves_it_alone():
    assert len({definitions(script)["ReplayBuffer"] for script in (dqn, double_dqn, ddpg)}) == 1


def test_the_declared_versions_agree():
    declared = re.findall(r'"((?:torch|gymnasium)>=[\d.]+)', source(dqn))
    assert declared == re.findall(r'"((?:torch|gymnasium)>=[\d.]+)', (ROOT / "pyproject.toml").read_text())
    assert all(
        requirement.replace(">=", "=") in (ROOT / "Makefile").read_text().replace("-cpu", "").replace("==", "=")
        for requirement in declared
    )


@each(SCRIPTS)
def test_a_script_imports_only_what_it_declares(script):
    imported = set(re.findall(r"^\s*(?:from|import) (\w+)", source(script), re.MULTILINE)) - sys.stdlib_module_names
    declared = set(re.findall(r'"(\w+)', re.search("# dependencies = .*", source(script))[0]))
    assert imported == declared == {"gymnasium", "numpy", "torch", "tqdm", "tyro", "wandb"}
