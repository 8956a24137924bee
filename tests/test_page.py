"""The side-by-side page is fresh, and its parts do their jobs. test_browser.py looks at the whole."""

import re
from pathlib import Path

import pytest

from docs import source
from docs.page.align import align
from docs.page.assemble import assemble, data, halves
from docs.page.explain import explain
from docs.page.highlight import highlight

MANUAL = """# Title

The opening has [a link](other.md), ![a figure](figure.png) and <b>.

## Later

<!-- formulas PER -->
| Label |
| --- |
| `PER-weight` generated |
<!-- end -->

A paragraph on `PER-weight`.

One on `PER-weights` and `index.html#PER-weight`.

`PER-weight` leads on to this:

- An item on `PER-sample`.
- An item on
  `PER-weight`.

| Label | Meant |
|---|---|
| `PER-sample` | another row |
| `PER-weight` | its row |

```text
pseudo-code  PER-weight
```
"""


def test_the_page_is_fresh():
    fresh = source.source("docs/index.html") == assemble()  # not in the assert, whose diff would take minutes
    assert fresh, "run make docs"


def test_both_pages_of_the_manual_explain_every_formula():
    for label, formula in data()["formulas"].items():
        in_order, own = formula["explanation"].values()
        assert f"<mark>{label}</mark>" in in_order, f"name {label} in a sentence of docs/formulas.md"
        assert own.startswith("<p>"), f"open docs/{formula['home']}.md with a paragraph"


@pytest.mark.parametrize("opening", [False, True])
def test_an_explanation_is_what_names_the_label(opening, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "ROOT", tmp_path)
    Path("page.md").write_text(MANUAL)
    html = explain("PER-weight", "page.md", opening)
    first = "The opening has a link, and &lt;b&gt;. " * opening
    rest = "A paragraph on PER-weight. An item on PER-weight. pseudo-code PER-weight Meant its row"
    assert re.sub("<.+?>", "", html).split() == (first + rest).split()
    assert "<a" not in html and "<img" not in html


def test_an_edited_line_stands_beside_its_old_self():
    old = ["same", "y = f(a, b)", "gone"]
    new = ["same", "unrelated words", "y = f(a, θ̂)"]
    assert align(old, new) == [1, [(None, []), ([(9, 10)], [(9, 11)]), ([], None)]]


def test_formulas_stand_beside_each_other():
    old, new = ["# [DQN-loss]  a"], ["DQN loss a", "# [PER-update]  b"]
    assert align(old, new) == [[(None, []), ([(3, 15)], [(3, 17)])]]


def test_colours_and_subscripts():
    first, second, formula = highlight('if """a\nb""": 1\n  # [Q-table]  x_i^{n+1}\n')
    assert first.spans == ((0, 2, "keyword"), (3, 7, "string"))
    assert second.spans == ((0, 4, "string"), (6, 7, "number"))
    assert [(formula.text[start:end], kind) for start, end, kind in formula.spans if kind != "syntax"] == [
        ("i", "sub"),
        ("n+1", "sup"),
    ]
    assert (first.label, formula.label) == ("", "Q-table")


def test_a_script_must_say_where_its_plumbing_begins(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "ROOT", tmp_path)
    Path("dqn.py").write_text("x = 1\n")
    with pytest.raises(ValueError, match="dqn.py needs a line"):
        halves("dqn")
