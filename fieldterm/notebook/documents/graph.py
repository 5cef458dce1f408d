"""The boxes of a document as a graph from parents to children."""

from collections.abc import Iterable, Mapping
from typing import Protocol


class HasParents(Protocol):
    @property
    def parents(self) -> Iterable[str]: ...


def parents_first(boxes: Mapping[str, HasParents], wanted: Iterable[str]) -> list[str]:
    """The wanted boxes and their ancestors, each once. Safe on a cycle, and at any depth."""
    order, seen = [], set()
    pending = [(box, False) for box in reversed(list(wanted))]
    while pending:
        box, parents_done = pending.pop()
        if parents_done:
            order.append(box)
        elif box not in seen and box in boxes:
            seen.add(box)
            pending.append((box, True))
            pending += [(parent, False) for parent in reversed(list(boxes[box].parents))]
    return order


def ancestors(boxes: Mapping[str, HasParents], box: str) -> list[str]:
    """In the order that they run. A later one's names hide an earlier one's."""
    return parents_first(boxes, boxes[box].parents)


def box_on_a_cycle(boxes: Mapping[str, HasParents]) -> str | None:
    """One box that is its own ancestor, if there is any."""
    placed = set()
    for box in parents_first(boxes, boxes):
        if any(parent in boxes and parent not in placed for parent in boxes[box].parents):
            return box
        placed.add(box)
    return None
