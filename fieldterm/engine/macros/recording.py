"""Turns a stretch of a document's history into a macro's steps."""

from collections.abc import Iterator
from itertools import takewhile

from fieldterm.engine.macros.steps import Step, occurs_once
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.documents.storage import BoxRecord, HistoryLine


def steps_from_history(document: Document, first: int, last: int) -> list[Step]:
    newest = document.history[-1].number if document.history else 0
    if not 1 <= first <= last <= newest:
        raise FieldtermError(f"The history has {newest} edits; {first} to {last} is not a range.")
    names = {box.id: box.name for box in document.boxes.values()}
    for line in reversed(document.history):  # Go back to the names before the first edit.
        if line.number >= first:
            names |= {box.id: box.name for box in line.before.values() if box}
    steps: list[Step] = []
    for line in document.history:
        if first <= line.number <= last:
            steps += _steps_of_edit(document, line, names)
    return steps


def _steps_of_edit(document: Document, line: HistoryLine, names: dict[str, str]) -> Iterator[Step]:
    """Connections are removed first and made last, when both of their boxes exist."""
    changes = [(box, line.before.get(box), after) for box, after in line.after.items()]
    for box, before, after in changes:
        for parent in _parents_only_in(before, after):
            yield Step("disconnect", names[box], parent=names.get(parent, parent))
    for _, before, after in changes:
        if before and not after:
            yield Step("delete", before.name, code=document.code(before))
    for box, before, after in changes:
        if after is None:
            continue
        names[box] = after.name
        if before is None:
            yield Step("create", after.name, code=document.code(after))
            continue
        if before.name != after.name:
            yield Step("rename", before.name, name=after.name)
        if before.digest != after.digest:
            old, new = _changed_part(document.code(before), document.code(after))
            yield Step("edit", after.name, old=old, new=new)
    for box, before, after in changes:
        for parent in _parents_only_in(after, before):
            yield Step("connect", names[box], parent=names.get(parent, parent))


def _parents_only_in(box: BoxRecord | None, other: BoxRecord | None) -> list[str]:
    if box is None:
        return []
    return [parent for parent in box.parents if other is None or parent not in other.parents]


def _changed_part(before: str, after: str) -> tuple[str, str]:
    """Return the lines that differ, with enough around them to be found in either text."""
    old_lines = before.splitlines(keepends=True)
    new_lines = after.splitlines(keepends=True)
    head = _shared_length(old_lines, new_lines)
    tail = _shared_length(old_lines[head:][::-1], new_lines[head:][::-1])
    growth = 1
    while True:
        old = "".join(old_lines[head : len(old_lines) - tail])
        new = "".join(new_lines[head : len(new_lines) - tail])
        if occurs_once(old, before) and occurs_once(new, after):
            return old, new
        head = max(0, head - growth)
        tail = max(0, tail - growth)
        growth *= 2


def _shared_length(old: list[str], new: list[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))))
