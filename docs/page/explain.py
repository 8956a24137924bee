"""Gather what the manual says about a formula, as HTML that needs no other file."""

import re

from markdown_it import MarkdownIt

from docs.source import GENERATED, source

MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
for rule in ("link_open", "link_close", "image"):  # the page is also served alone, where these would lead nowhere
    MARKDOWN.add_render_rule(rule, lambda *_: "")


def title(page: str) -> str:
    return re.findall("^# (.+)", source(page), re.MULTILINE)[0]


def explain(label: str, page: str, opening: bool = False) -> str:
    """The paragraphs, list items, table rows and pseudo-code of a page that name the label, generated parts aside.

    With `opening`, the page's text up to its first subheading comes first. Tables come last.
    """
    text = GENERATED.sub("", source(page))
    lines, named = text.split("\n"), re.compile(rf"(?<![\w#-]){label}(?![\w-])")
    chosen: list[str] = []
    tables: dict[str, list[str]] = {}  # rows by their header, so that tables of one kind become one
    for token in MARKDOWN.parse(text):
        if token.level or not token.map:
            continue
        block = "\n".join(lines[slice(*token.map)]).strip()
        if token.type == "heading_open":
            opening = opening and token.tag == "h1"
        elif token.type == "table_open":
            rows = block.split("\n")
            kept = rows[:2] + list(filter(named.search, rows[2:]))
            if block.startswith("| Label |"):  # that column would only repeat the label
                kept = [row[row.index("|", 1) :] for row in kept]
            tables.setdefault(kept[0], kept[:2]).extend(kept[2:])
        elif token.type == "bullet_list_open":
            chosen += [item for item in re.split(r"\n(?=[-*] )", block) if opening or named.search(item)]
        elif token.type == "fence":
            if token.info == "text" and named.search(block):
                chosen.append(block)
        elif opening or (named.search(block) and not block.endswith(":")):  # a colon leads on to something left out
            chosen.append(block)
    chosen += ["\n".join(rows) for rows in tables.values() if rows[2:]]
    return named.sub(rf"<mark>{label}</mark>", MARKDOWN.render("\n\n".join(chosen)))
