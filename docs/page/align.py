"""Pair the lines of two scripts, and find the words that differ within a pair."""

import re
from difflib import SequenceMatcher
from itertools import accumulate, product, zip_longest

from docs.source import FORMULA

WORD = re.compile(r"[\w\u0300-\u036f]+|\s+|.")  # a hat stays with its letter
ALIKE = 0.4  # two lines that share less than this are different lines, and not one line edited
Marks = list[tuple[int, int]]  # the first character of each changed stretch, and the one after its last
Row = tuple[Marks | None, Marks | None]  # the next line of each script; None where that side has a gap


def align(left: list[str], right: list[str]) -> list[int | list[Row]]:
    """In order, the length of each identical stretch and the rows of each change."""
    return [
        end - start if tag == "equal" else pair_up(left[start:end], right[other_start:other_end])
        for tag, start, end, other_start, other_end in SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
    ]


def pair_up(left: list[str], right: list[str]) -> list[Row]:
    """Put the two most similar lines beside each other, and do the same above and below them."""
    scores = {(i, j): likeness(left[i], right[j]) for i, j in product(range(len(left)), range(len(right)))}
    if max(scores.values(), default=0) < ALIKE:
        return list(zip_longest(([] for _ in left), ([] for _ in right)))
    i, j = max(scores, key=scores.__getitem__)
    return [*pair_up(left[:i], right[:j]), changed(left[i], right[j]), *pair_up(left[i + 1 :], right[j + 1 :])]


def likeness(left: str, right: str) -> float:
    formulas = [bool(FORMULA.match(line)) for line in (left, right)]
    words = [re.findall(r"\w+", line) for line in (left, right)]
    if formulas[0] != formulas[1] or not all(words):
        return 0
    return SequenceMatcher(None, words[0], words[1], autojunk=False).ratio() + ALIKE * formulas[0]


def changed(left: str, right: str) -> Row:
    words = WORD.findall(left), WORD.findall(right)
    edits = [
        opcode[1:] for opcode in SequenceMatcher(None, *words, autojunk=False).get_opcodes() if opcode[0] != "equal"
    ]
    return marks(words[0], [edit[:2] for edit in edits]), marks(words[1], [edit[2:] for edit in edits])


def marks(words: list[str], stretches: list[tuple[int, int]]) -> Marks:
    """Turn stretches of words into stretches of characters, and join those with one character or less between them."""
    offsets, text = [0, *accumulate(map(len, words))], "".join(words)
    found: Marks = []
    for start, end in [(offsets[first], offsets[last]) for first, last in stretches]:
        if trimmed := text[start:end].strip():
            start = text.index(trimmed, start)
            joins = found and len(text[found[-1][1] : start].strip()) <= 1
            found.append((found.pop()[0] if joins else start, start + len(trimmed)))
    return found
