"""Summarises the state of each box's ancestors, which decides whether the box is stale."""

from collections.abc import Mapping
from dataclasses import dataclass

from fieldterm.notebook.documents.graph import parents_first
from fieldterm.notebook.documents.storage import BoxRecord
from fieldterm.notebook.runs.output_store import OutputStore


@dataclass(frozen=True)
class Lineage:
    fingerprint: int
    """Changes when an ancestor runs again, or when the connections above the box change."""
    has_edited_ancestor: bool
    """Whether any ancestor's code has changed since that ancestor last ran."""


def compute_lineages(boxes: Mapping[str, BoxRecord], outputs: OutputStore) -> dict[str, Lineage]:
    """Return every box's lineage, in one pass over the graph."""
    lineages: dict[str, Lineage] = {}
    for box in parents_first(boxes, boxes):
        parents = [parent for parent in boxes[box].parents if parent in lineages]
        runs = tuple((outputs[parent].run, lineages[parent].fingerprint) for parent in parents)
        has_edited_ancestor = any(
            lineages[parent].has_edited_ancestor or outputs[parent].digest != boxes[parent].digest
            for parent in parents
        )
        lineages[box] = Lineage(hash(runs), has_edited_ancestor)
    return lineages
