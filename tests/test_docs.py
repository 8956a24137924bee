"""The pages are fresh, and their commands, snippets and numbers are true."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import ddpg
import double_dqn
import dqn
import nstep_dqn
import per_dqn
from benchmarks import scores
from docs import build
from docs.source import SCRIPTS, source
from helpers import DQNS, ROOT, TINY_FLAGS, batch_of, each, linear, tiny
from plainrl.export import export
from plainrl.grid import read_commands
from plainrl.script import parse
from test_ddpg_maths import agent_with

LABELS = """DQN-act DQN-target DQN-loss DQN-sync NSTEP-return NSTEP-target Q-table DOUBLE-table DOUBLE-target
    PER-priority PER-sample PER-weight PER-update PER-anneal DDPG-act DDPG-target DDPG-critic DDPG-actor DDPG-soft
    DPG-visitation SPG-theorem DPG-theorem""".split()  # noqa: SIM905
pages = pytest.mark.parametrize("page", build.PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


@pages
def test_generated_parts_are_fresh(page):
    assert page.read_text() == build.refreshed(page), "run make docs"


@pages
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r'(?:\]\(| src="| href=")(?!http)([^)#"]*)#?([^)"]*)', page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if target.suffix == ".py" and anchor:
            assert 0 < int(anchor.removeprefix("L")) <= len(target.read_text().splitlines())
        elif anchor:
            headings = re.findall("^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_label_has_its_code_its_test_and_its_page():
    link = r"\[\S+\]\(\.\./(\S+)#L(\d+)\)"
    rows = re.findall(rf"^\| `(\S+)` .* {link} \| {link} \|$", source("docs/formulas.md"), re.MULTILINE)
    assert sorted(row[0] for row in rows) == sorted(LABELS) == sorted(build.computed())
    for label, code, code_line, test, test_line in rows:
        assert source(code).splitlines()[int(code_line) - 1].lstrip().startswith(f"# [{label}]")
        assert source(test).splitlines()[int(test_line) - 1].lstrip().startswith(f'"""[{label}]')
    text = "".join((ROOT / f"docs/{script}.md").read_text() for script in SCRIPTS)
    assert [label for label in LABELS if f"`{label}`" not in text] == []


@pages
def test_commands_run(page, monkeypatch):
    """Each page's commands run in order, cut short. Slurm's has its own test, and make's and pip's are the CI's."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    shutil.copytree(ROOT / "examples", "examples")
    for script in SCRIPTS:
        shutil.copy(ROOT / f"{script}.py", ".")
    for words in [shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines()]:
        if words[0] == "make":
            subprocess.run(["make", "--dry-run", *words[1:]], cwd=ROOT, check=True, capture_output=True)
        elif words[:2] == ["python", "-m"]:
            assert words[2] == "venv" or (ROOT / f"{words[2].replace('.', '/')}.py").exists()
        elif words[0] in ("python", "plainrl") and not {"--slurm", "--window", "cuda"} & set(words):
            trains = words[0] == "python" or "--" in words
            words = [word for word in words if word != "--compile"]
            short = [*TINY_FLAGS, "--max-episode-steps", "20", "--buffer-size", "100"] if trains else []
            with monkeypatch.context() as patch:
                patch.chdir("examples" if words[1].startswith("../") else ".")
                patch.setattr(sys, "argv", [*words[words[0] == "python" :], *short])
                runpy.run_path(words[1] if words[0] == "python" else f"{ROOT}/plainrl/__main__.py", run_name="__main__")
        else:
            assert words[0] in ("pip", "cp", "git", ".", "python", "plainrl"), words


def test_python_snippets_run():
    assert [page.name for page in build.PAGES if blocks(page, "python")] == ["your-project.md"]
    dqn.train(tiny(dqn, env_id="examples.inventory:Inventory", run_dir="runs/shop"))
    export(Path("runs/shop"), best=True)
    names = {}
    for block in blocks("docs/your-project.md", "python"):
        exec(block, names)
    assert names["done"] and names["agent"].value(names["env"].reset(seed=0)[0]) > 0
    assert names["shop"].ordered[1] == 100 * names["action"]


def plain_step(network):
    """The worked examples' optimizer: a gradient step of 0.1 on the one weight matrix."""
    return torch.optim.SGD([next(network.parameters())], lr=0.1)


def shown(*columns):
    lines = [" | ".join(f"{value:.4g}" for value in row).replace("-", "−") for row in zip(*columns, strict=True)]
    return [f"| {line} |\n" for line in lines]


@each(DQNS)
def test_the_worked_updates(script):
    a, b, c = np.eye(3).tolist()
    q = linear(script, [[1.0, 1, 0], [2, 5, 0]], [0.0, 0])
    q_target = linear(script, [[0.0, 10, 8], [0, 2, 0]], [0.0, 0])
    columns = dict(next_obs=[b, c], reward=[1, 2], terminated=[0, 1])
    if script is nstep_dqn:
        columns = dict(next_obs=[c, c], reward=[2, 2], steps=[2, 1])
    batch = batch_of(script, obs=[a, b], action=[0, 1], **columns)
    y = script.td_target(batch, *([q] if script is double_dqn else []), q_target, 0.5)
    before = q(batch.obs).diagonal().detach()
    weights = [torch.tensor([0.5, 1])] if script is per_dqn else []
    loss = script.update(batch, *weights, q, q_target, plain_step(q), 0.5)["loss"]
    page = (ROOT / f"docs/{script.__name__}.md").read_text()
    assert all(row in page for row in shown(y, before, y - before, q(batch.obs).diagonal().detach()))
    assert f"/ 2 = {loss:g}." in page


def test_ddpgs_worked_update():
    agent, page = agent_with(0, [1.0, 2.0, 0.0]), (ROOT / "docs/ddpg.md").read_text()
    agent.critic_optimizer, agent.actor_optimizer = plain_step(agent.critic), plain_step(agent.actor)
    batch = batch_of(ddpg, obs=[[1], [2]], action=[[-1], [1]], reward=[1, 3], next_obs=[[2], [0]], terminated=[0, 1])
    y = ddpg.td_target(batch, agent.actor_target, agent.critic_target, 0.5)
    before = agent.critic(batch.obs, batch.action).detach()
    loss = ddpg.update(batch, agent, 0.5, 0.1)["loss"]
    assert all(row in page for row in shown(y, before, y - before)) and f"/ 2 = {loss:g}." in page
    for suffix, hat in [("", ""), ("_target", "\N{COMBINING CIRCUMFLEX ACCENT}")]:
        critic, actor = (getattr(agent, name + suffix).network[0].weight for name in ("critic", "actor"))
        assert "φ{} = ({:.3g}, {:.3g})".format(hat, *critic.flatten().tolist()) in page
        assert f"θ{hat} = {actor.item():.3g}." in page


def test_the_scores_are_those_of_the_recipes_and_the_dqns_share_their_settings():
    recipes = read_commands(ROOT / "benchmarks/recipes.txt")
    scored = {(row["script"], row["flags"]) for row in scores.read() if row["table"] == "recipes"}
    assert scored == {(Path(words[1]).stem, shlex.join(words[2:])) for words in recipes}
    assert {row["flags"] for row in scores.read() if row["table"] == "td3"} == {shlex.join(scores.TD3.split())}
    shared = {}
    for path, args in map(parse, recipes):
        if path.stem != "ddpg":
            settings = {name: getattr(args, name) for name in vars(dqn.Args())}
            assert shared.setdefault(args.env_id, settings) == settings
