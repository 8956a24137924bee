"""Put the side-by-side page together: the template, its style, its script, and the data that the script shows."""

import json
from itertools import combinations
from string import Template

from docs.page.align import align
from docs.page.explain import explain, title
from docs.page.highlight import Line, formula, highlight
from docs.source import SCRIPTS, Place, computed, definitions, source, tested

PLUMBING = "# The algorithm ends here"


def halves(script: str) -> tuple[list[str], list[str]]:
    """The lines of the algorithm, and those of the plumbing."""
    algorithm, comment, rest = source(f"{script}.py").partition("\n" + PLUMBING)
    if not comment:
        raise ValueError(f"{script}.py needs a line that begins {PLUMBING!r}")
    return algorithm.split("\n"), (PLUMBING + rest).removesuffix("\n").split("\n")


def home(label: str, place: Place) -> str:
    """The script that a formula stands in, or for an experiment's formula, the one whose page lists it."""
    if place.file.removesuffix(".py") in SCRIPTS:
        return place.file.removesuffix(".py")
    return next(script for script in SCRIPTS if f"| `{label}` |" in source(f"docs/{script}.md"))


def data() -> dict:
    distinct: dict[Line, int] = {}  # the scripts share most lines, so each is stored once and named by its index

    def stored(lines: list[Line]) -> list[int]:
        return [distinct.setdefault(line, len(distinct)) for line in lines]

    def excerpt(place: Place) -> dict:
        first, last = definitions(place.file)[place.function]
        code = "\n".join(source(place.file).split("\n")[first - 1 : last])
        return dict(file=place.file, first=first, lines=stored(highlight(code)))

    scripts = {
        script: dict(
            title=title(f"docs/{script}.md"),
            lines=stored(highlight(source(f"{script}.py"))),
            definitions={span[0]: name for name, span in definitions(f"{script}.py").items() if "." not in name},
        )
        for script in SCRIPTS
    }
    pairs = {
        f"{left}/{right}": list(map(align, halves(left), halves(right), strict=True))
        for left, right in combinations(SCRIPTS, 2)
    }
    formulas, tests = {}, tested()
    for label, place in computed().items():
        script = home(label, place)
        page = f"docs/{script}.md"
        formulas[label] = dict(
            home=script,
            line=formula(f"# [{label}]  {place.text}"),
            explanation={
                "docs/formulas.md": explain(label, "docs/formulas.md"),
                page: explain(label, page, opening=True),
            },
            experiment=None if place.file == f"{script}.py" else excerpt(place),
            test=excerpt(tests[label]),
        )
    return dict(scripts=scripts, pairs=pairs, formulas=formulas, lines=list(distinct))


def assemble() -> str:
    text = json.dumps(data(), ensure_ascii=False, separators=(",", ":"))
    return Template(source("docs/page/template.html")).substitute(
        style=source("docs/page/style.css"),
        script=source("docs/page/script.js"),
        data=text.replace("<", r"\u003c"),  # so that no source can end the element that holds it
    )
