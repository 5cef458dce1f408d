"""Algorithms on the graph of boxes, in which each box names its parents."""

from collections.abc import Iterable, Mapping
from typing import Protocol


class HasParents(Protocol):
    @property
    def parents(self) -> Iterable[str]: ...


def parents_first(boxes: Mapping[str, HasParents], wanted: Iterable[str]) -> list[str]:
    """Return the wanted boxes and their ancestors, each once, with parents before children.

    It does not recurse, so it works at any depth, and it terminates even if there is a cycle.
    """
    order = []
    visited = set()
    stack = [(box, False) for box in reversed(list(wanted))]
    while stack:
        box, parents_are_placed = stack.pop()
        if parents_are_placed:
            order.append(box)
        elif box not in visited and box in boxes:
            visited.add(box)
            stack.append((box, True))
            stack += [(parent, False) for parent in reversed(list(boxes[box].parents))]
    return order


def ancestors(boxes: Mapping[str, HasParents], box: str) -> list[str]:
    """Return a box's ancestors in the order that they run. A later one's variables win."""
    return parents_first(boxes, boxes[box].parents)


def find_box_on_cycle(boxes: Mapping[str, HasParents]) -> str | None:
    """Return a box that is its own ancestor, or None if there is no cycle."""
    placed = set()
    for box in parents_first(boxes, boxes):
        if any(parent in boxes and parent not in placed for parent in boxes[box].parents):
            return box
        placed.add(box)
    return None
