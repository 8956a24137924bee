"""Find things in the source: its definitions, its labelled formulas with their tests, and the manual's edits."""

import ast
import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
SCRIPTS = ["dqn", "double_dqn", "nstep_dqn", "per_dqn", "ddpg"]
# A formula begins a comment or a docstring.
FORMULA = re.compile(r' *(?:# |""")\[(?P<label>(?:DQN|DOUBLE|NSTEP|PER|DDPG|DPG|SPG|Q)-\w+)\]  (?P<text>.+)')
GENERATED = re.compile(r"^<!-- (.+?) -->\n.*?^<!-- end -->", re.MULTILINE | re.DOTALL)


class Place(NamedTuple):
    """Where a label stands, and the text after it."""

    file: str
    line: int
    function: str
    text: str


def source(name: str) -> str:
    return (ROOT / name).read_text(encoding="utf-8")


def manual_blocks(heading: str, language: str) -> list[str]:
    """The code blocks of one section of "Your project"."""
    section = re.findall(rf"^#+ {heading}.*?(?=^##)", source("docs/your-project.md"), re.MULTILINE | re.DOTALL)[0]
    return re.findall(rf"^```{language}\n(.*?)^```", section, re.MULTILINE | re.DOTALL)


def manual_edit(heading: str) -> list[str]:
    """The diffs of that section, as `replaced` takes them."""
    hunks = [hunk.splitlines(True) for diff in manual_blocks(heading, "diff") for hunk in diff.split("@@\n")]
    return ["".join(line[1:] for line in hunk if line[0] in " " + sign) for hunk in hunks for sign in "-+"]


def replaced(text: str, *changes: str) -> str:
    """The text, with each old part replaced by the new one that follows it."""
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert text.count(old) == 1, f"this must stand exactly once in the script: {old}"
        text = text.replace(old, new)
    return text


def definitions(name: str) -> dict[str, tuple[int, int]]:
    """The first and last line of each function, class and method of a file. Inner ones come later."""
    found = {}
    for node in ast.parse(source(name)).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            methods = [part for part in node.body if isinstance(part, ast.FunctionDef)]
            for key, part in [(node.name, node), *((f"{node.name}.{part.name}", part) for part in methods)]:
                found[key] = min(item.lineno for item in [part, *part.decorator_list]), part.end_lineno or 0
    return found


def labelled(*patterns: str) -> dict[str, Place]:
    """For each label, where it first stands in these files."""
    found: dict[str, Place] = {}
    for name in [path.relative_to(ROOT).as_posix() for pattern in patterns for path in sorted(ROOT.glob(pattern))]:
        for number, line in enumerate(source(name).splitlines(), start=1):
            if (match := FORMULA.match(line)) and match["label"] not in found:
                inside = [key for key, (first, last) in definitions(name).items() if first <= number <= last]
                found[match["label"]] = Place(name, number, inside[-1], match["text"].removesuffix('"""'))
    return found


def computed() -> dict[str, Place]:
    return labelled(*(f"{script}.py" for script in SCRIPTS), "experiments/*.py")


def tested() -> dict[str, Place]:
    return labelled("tests/*.py")
