"""Finds the point in a document's history that a place in a chat's tree stands for.

Nothing is stored for this. The log has the numbers of each call's edits and the time of each
message, so the answer is the same however much later it is asked for.
"""

from collections.abc import Iterable
from typing import NamedTuple

from fieldterm.chatlog.sources.own.tree import LogEntry, LogTree


class BranchPoint(NamedTuple):
    """The document as it was at `time`, with the edits that the branch made after that."""

    time: float
    edits: frozenset[int]
    """The history numbers of the edits that the branch made."""
    other_edits: frozenset[int]
    """Those of the edits that the chat made on its other branches."""


class Restored(NamedTuple):
    """The names of the boxes that differ from a `BranchPoint`."""

    changed: list[str]
    skipped: list[str]
    """These are left alone, since someone else has edited them or depends on them."""


def current_point(tree: LogTree) -> BranchPoint | None:
    """Return the point of the head, or None in a chat that has no message yet."""
    if tree.rewound_from and (point := last_rewind_point(tree)):
        return point
    return _point(tree, tree.entries[tree.head].step.time) if tree.head else None


def first_point(tree: LogTree) -> BranchPoint | None:
    """Return the point as the branch's own messages describe it: its start, with only its edits."""
    path = tree.path_to(tree.head)
    return _point(tree, path[0].step.time) if path else None


def last_rewind_point(tree: LogTree) -> BranchPoint | None:
    """Return the point just before the turns that were last rewound, unless they are back."""
    on_branch = {entry.step.id for entry in tree.path_to(tree.head)}
    for entry in tree.path_to(tree.last_rewound_from):
        if entry.step.id not in on_branch:
            return _point(tree, entry.step.time)
    return None


def _point(tree: LogTree, time: float) -> BranchPoint:
    edits = _edits_of(tree.path_to(tree.head))
    return BranchPoint(time, edits, _edits_of(tree.entries.values()) - edits)


def _edits_of(entries: Iterable[LogEntry]) -> frozenset[int]:
    numbers: set[int] = set()
    for entry in entries:
        numbers.update(entry.child_edits, *(result.edits for result in entry.results.values()))
    return frozenset(numbers)
