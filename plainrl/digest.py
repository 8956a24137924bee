"""Short digests, by which settings and versions of a script are told apart."""

import ast
import hashlib
import json
from pathlib import Path
from typing import Any


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:6]


def code_digest(path: Path) -> str:
    """A digest of what the script does: comments, docstrings, layout and line ends do not count."""
    return digest(outline(ast.parse(path.read_bytes(), path)))


def outline(node: Any) -> Any:
    """The syntax tree as plain data. Unlike `ast.dump` it omits empty fields, which new versions of Python add."""
    if isinstance(node, list):
        return [outline(item) for item in node if not is_docstring(item)]
    if isinstance(node, ast.AST):
        fields = {name: outline(value) for name, value in ast.iter_fields(node) if value not in (None, [])}
        return [type(node).__name__, fields]
    return repr(node)


def is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
