"""Chooses the boxes to run together: all of them, the stale ones, or one and its descendants.

Each function takes and returns boxes with parents before their children. A live box is left out
unless it was named, because running it would end its tasks and timers.
"""

from fieldterm.notebook.model import Box


def all_boxes(boxes: list[Box]) -> list[Box]:
    return [box for box in boxes if box.state != "live"]


def stale_boxes(boxes: list[Box]) -> list[Box]:
    return [box for box in all_boxes(boxes) if box.stale]


def box_and_descendants(boxes: list[Box], box_id: str) -> list[Box]:
    family = {box_id}
    for box in boxes:
        if not family.isdisjoint(box.parents):
            family.add(box.id)
    return [box for box in boxes if box.id == box_id or (box.id in family and box.state != "live")]
