"""Adds advice to a box's error: which box defines a name, or how to get a package."""

import ast
from collections.abc import Iterator
from functools import lru_cache

from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.documents.graph import ancestors
from fieldterm.notebook.kernel.magic_syntax import parse_box
from fieldterm.notebook.model import Entry, Failure

_MAX_NAMED_BOXES = 3


def add_hint(entry: Entry, box: str, document: Document) -> None:
    """Put the advice in the entry's `failure`, and at the end of its text."""
    failure = entry.failure
    if failure is None:
        return
    advice = ""
    if failure.package:
        python = document.python or "fieldterm's own Python"
        failure.hint = f"{failure.package} is not installed in {python}."
        advice = (
            f"`%pip install {failure.package}` in a box installs it, and `fieldterm box python`"
            " chooses another Python."
        )
    elif failure.name and box in document.boxes:
        _find_definers(failure, box, document)
        if failure.defined_by:
            advice = "Connect it as a parent of this box."
    if failure.hint:
        entry.text += f"{failure.hint} {advice}".rstrip() + "\n"


def _find_definers(failure: Failure, box: str, document: Document) -> None:
    boxes = document.boxes
    inherited = {box, *ancestors(boxes, box)}
    definers = [
        other.id
        for other in boxes.values()
        if other.id not in inherited and _defines(document.code(other), failure.name)
    ]
    failure.defined_by = [other for other in definers if box not in ancestors(boxes, other)]
    names = [boxes[other].name for other in failure.defined_by[:_MAX_NAMED_BOXES]]
    if names:
        failure.hint = f"{' or '.join(names)} defines {failure.name}."
    elif definers:
        descendant = boxes[definers[0]].name
        failure.hint = f"{descendant} defines {failure.name}, but it runs after this box."


@lru_cache(maxsize=256)
def _defines(code: str, name: str) -> bool:
    if name not in code:
        return False
    try:
        return name in _global_names(parse_box(code, "box"))
    except (SyntaxError, ValueError, RecursionError):
        return False


def _global_names(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name
        case ast.alias():
            yield node.asname or node.name.partition(".")[0]
        case ast.Name(ctx=ast.Store()):
            yield node.id
        case ast.comprehension() | ast.Lambda():
            pass  # Their names are local.
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _global_names(child)
