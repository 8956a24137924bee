"""Say which characters of a line get which CSS class. The text itself never becomes markup."""

import re
from typing import NamedTuple

from pygments.lexers.python import PythonLexer
from pygments.token import Token

from docs.source import FORMULA

KINDS = {
    Token.Comment: "comment",
    Token.String: "string",
    Token.Number: "number",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.Name.Function: "name",
    Token.Name.Class: "name",
    Token.Name.Decorator: "name",
}
Span = tuple[int, int, str]  # the first character, the one after the last, and the class


class Line(NamedTuple):
    text: str
    spans: tuple[Span, ...]
    label: str = ""  # of the formula, if this line is one


def highlight(code: str) -> list[Line]:
    spans: list[list[Span]] = [[]]
    column = 0
    for _, token, text in PythonLexer().get_tokens_unprocessed(code):
        kind = next((name for family, name in KINDS.items() if token in family), None)
        for index, piece in enumerate(text.split("\n")):
            if index:
                spans.append([])
                column = 0
            if kind and piece:
                goes_on = spans[-1] and spans[-1][-1][1:] == (column, kind)
                start = spans[-1].pop()[0] if goes_on else column
                spans[-1].append((start, column + len(piece), kind))
            column += len(piece)
    texts = code.removesuffix("\n").split("\n")
    return [formula(text) or Line(text, tuple(found)) for text, found in zip(texts, spans, strict=False)]


def formula(text: str) -> Line | None:
    """A comment that holds a labelled formula, set as mathematics: x_i and x^{n} lose their signs and shift."""
    match = FORMULA.match(text)
    if not match or not text.lstrip().startswith("#"):
        return None
    spans = [(0, match.start("text"), "syntax")]
    for sign in re.finditer(r"[_^](?=\{([^}]*)\}|(\w))", text):
        start, end = sign.span(1 if sign[1] is not None else 2)
        nested = any(first <= start < last for first, last, kind in spans if kind in ("sub", "sup"))
        spans += [(sign.start(), start, "syntax"), (start, end, "sub" if sign[0] == "_" else "sup")]
        if sign[1] is not None:
            spans.append((end, end + 1, "syntax"))
        if nested:
            spans.append((start, end, "nested"))
    return Line(text, tuple(spans), match["label"])
