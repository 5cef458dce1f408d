"""Brings the boxes to a point in one of the agent's chats, after a rewind or a switch of branch.

A box is skipped if someone has edited it since, or if changing it would leave the document invalid
because another box was skipped.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Literal

from fieldterm.notebook.documents.document import Changes, Document
from fieldterm.notebook.documents.graph import ancestors, find_box_on_cycle
from fieldterm.notebook.documents.storage import BoxRecord, HistoryLine

RESTORE = "restore the boxes of a branch"
"""The history's description of a restore. It is how a later restore tells one from a real edit."""
_RESTORES = (RESTORE, "revert the edits of rewound turns")  # Older histories have the second.

_Origin = Literal["branch", "other branch", "restore", "outside"]


@dataclass
class _Departure:
    """A box that has left the state that it has on the branch."""

    wanted: BoxRecord | None
    latest: BoxRecord | None
    """As the chat, or a restore, last left it."""
    was_edited: bool = False
    """Another branch has built on an edit from outside the chat."""


def boxes_at(
    document: Document, time: float, edits: Container[int], other_edits: Container[int]
) -> tuple[Changes, set[str]]:
    """Return the changes that bring the boxes to a point on a branch.

    The point is the document at `time`, with the later `edits` of that branch, and without the
    `other_edits` of the chat. Also returns the boxes in which that would replace someone's edit.
    """
    departures: dict[str, _Departure] = {}
    edited_by_chat: set[str] = set()
    for line, origin in _with_origins(document.history, time, edits, other_edits):
        if line.number in edits or line.number in other_edits:
            edited_by_chat.update(line.after)
        for box, after in line.after.items():
            before = line.before.get(box)
            if origin in ("other branch", "restore"):
                departure = departures.setdefault(box, _Departure(before, before))
                if origin == "other branch" and not _is_same(before, departure.latest):
                    departure.was_edited = True
                departure.latest = after
            if box in departures and (
                origin == "branch" or _is_same(after, departures[box].wanted)
            ):
                del departures[box]

    changes: Changes = {}
    edited_since = set()
    for box, departure in departures.items():
        current = document.boxes.get(box)
        if box in edited_by_chat and not _is_same(departure.wanted, current):
            changes[box] = departure.wanted
            if departure.was_edited or not _is_same(departure.latest, current):
                edited_since.add(box)
    return changes, edited_since


def restore_boxes(
    document: Document, changes: Changes, keep: set[str], *, apply: bool, what: str = RESTORE
) -> tuple[list[str], list[str]]:
    """Make the changes in one step, except to the boxes in `keep`, or only plan to.

    Returns the names of the boxes that are changed, and of those that are skipped.
    """
    records = {box: document.boxes.get(box) or record for box, record in changes.items()}
    names = {box: record.name if record else box for box, record in records.items()}
    skipped = _boxes_to_skip(document, changes, keep)
    changes = _without(changes, skipped)
    if apply and changes:
        document.restore("you", what, changes)
    return [names[box] for box in changes], sorted(names[box] for box in skipped)


def _with_origins(
    history: list[HistoryLine], time: float, edits: Container[int], other_edits: Container[int]
) -> Iterator[tuple[HistoryLine, _Origin]]:
    origins: dict[int, _Origin] = {}
    for line in history:
        origin: _Origin = "outside"
        if line.time < time or line.number in edits:
            origin = "branch"
        elif line.number in other_edits:
            origin = "other branch"
        elif line.what in _RESTORES or origins.get(line.undoes) in ("other branch", "restore"):
            origin = "restore"
        origins[line.number] = origin
        yield line, origin


def _is_same(old: BoxRecord | None, new: BoxRecord | None) -> bool:
    if old is None or new is None:
        return old is new
    return (old.name, old.parents, old.digest) == (new.name, new.parents, new.digest)


def _without(changes: Changes, boxes: set[str]) -> Changes:
    return {box: record for box, record in changes.items() if box not in boxes}


def _boxes_to_skip(document: Document, changes: Changes, edited_since: set[str]) -> set[str]:
    """Skip the boxes that were edited since, and then more, until the other changes are valid."""
    skipped = edited_since & changes.keys()
    dependents = _dependents(document, changes)
    while invalid := _invalid_changes(document, _without(changes, skipped)):
        # Following the dependents now saves one pass over the document for each of them.
        pending = list(invalid)
        while pending:
            box = pending.pop()
            if box not in skipped:
                skipped.add(box)
                pending += dependents[box]
    return skipped


def _dependents(document: Document, changes: Changes) -> defaultdict[str, list[str]]:
    """Return, for each box, the boxes that must also be skipped if it is."""
    dependents = defaultdict[str, list[str]](list)
    for box, original in changes.items():
        # A skipped box keeps its current parents, so they cannot be deleted.
        if current := document.boxes.get(box):
            for parent in current.parents:
                if parent in changes and changes[parent] is None:
                    dependents[box].append(parent)
        # A box cannot be reverted unless its deleted parents are restored.
        if original:
            for parent in original.parents:
                if parent not in document.boxes:
                    dependents[parent].append(box)
    return dependents


def _invalid_changes(document: Document, changes: Changes) -> set[str]:
    """Return the boxes whose change would leave a parent missing, repeat a name or make a cycle."""
    boxes = {box: record for box, record in (document.boxes | changes).items() if record}
    needed_as_parents = {parent for record in boxes.values() for parent in record.parents}
    name_counts = Counter(record.name for record in boxes.values())
    has_cycle = find_box_on_cycle(boxes) is not None

    def is_valid(box: str, record: BoxRecord | None) -> bool:
        if record is None:
            return box not in needed_as_parents
        has_all_parents = all(parent in boxes for parent in record.parents)
        is_on_cycle = has_cycle and box in ancestors(boxes, box)
        return name_counts[record.name] == 1 and has_all_parents and not is_on_cycle

    return {box for box, record in changes.items() if not is_valid(box, record)}
