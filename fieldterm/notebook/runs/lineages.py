"""What each box would inherit if it ran now, found for all boxes in one pass."""

from collections.abc import Mapping
from dataclasses import dataclass

from fieldterm.notebook.documents.graph import parents_first
from fieldterm.notebook.documents.storage import BoxRecord
from fieldterm.notebook.runs.output_store import OutputStore


@dataclass(frozen=True)
class Lineage:
    fingerprint: int
    """Changes when an ancestor runs again, or when the connections above the box change."""
    is_edited: bool
    """Whether any ancestor's code differs from what it last ran."""


def lineages(boxes: Mapping[str, BoxRecord], outputs: OutputStore) -> dict[str, Lineage]:
    found: dict[str, Lineage] = {}
    for box in parents_first(boxes, boxes):
        parents = [parent for parent in boxes[box].parents if parent in found]
        runs = tuple((outputs[parent].run, found[parent].fingerprint) for parent in parents)
        is_edited = any(
            found[parent].is_edited or outputs[parent].digest != boxes[parent].digest
            for parent in parents
        )
        found[box] = Lineage(hash(runs), is_edited)
    return found
