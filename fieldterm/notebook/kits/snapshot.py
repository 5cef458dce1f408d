"""A document's boxes at one moment, for work that goes on in a thread while it is edited."""

from dataclasses import dataclass
from pathlib import Path

from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.documents.storage import BoxRecord
from fieldterm.notebook.kits.records import InstalledKit, installed_kits


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    boxes: dict[str, BoxRecord]
    code: dict[str, str]
    """By the box's id."""
    kits: list[InstalledKit]


def take_snapshot(document: Document) -> Snapshot:
    boxes = document.boxes
    code = {box.id: document.code(box) for box in boxes.values()}
    return Snapshot(document.folder, boxes, code, installed_kits(document.folder, boxes))
