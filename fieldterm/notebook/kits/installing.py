"""Adds a kit to a document. Nothing is run, and nothing that the document has is replaced."""

import time
from pathlib import Path

from fieldterm.blobs import digest_of
from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically
from fieldterm.notebook.documents.document import Document, new_box_id
from fieldterm.notebook.documents.storage import BoxRecord, file_name_for
from fieldterm.notebook.interchange.importing import unused_name
from fieldterm.notebook.kits.kit import Kit, path_inside
from fieldterm.notebook.kits.records import InstalledBox, InstalledKit, add_record, installed_kits


def refuse_if_installed(document: Document, kit: Kit) -> None:
    if any(old.source == kit.source for old in installed_kits(document.folder, document.boxes)):
        raise FieldtermError(
            f"The kit {kit.name} is in this document already. `fieldterm box inspect-kit` shows"
            " what differs from it. To install it again, delete its boxes first."
        )


def copy_files(document: Path, kit: Kit) -> list[str]:
    """Copy the guides and assets that the document lacks. Returns a note for each that differs."""
    targets = {path: path_inside(document, path) for path in kit.files}
    for target in targets.values():
        if blocking := next((above for above in target.parents if above.is_file()), None):
            raise FieldtermError(f"{blocking} is a file, where the kit needs a folder.")
    notes = []
    for path, target in targets.items():
        if not target.exists():
            write_atomically(target, kit.files[path])
        elif not target.is_file() or target.read_bytes() != kit.files[path]:
            notes.append(f"The document has its own {path}, so the kit's was not copied.")
    return notes


def add_boxes(document: Document, kit: Kit, who: str) -> tuple[list[BoxRecord], list[str]]:
    """Add the boxes in one edit, so that one undo removes them all. Also returns notes."""
    taken_names = {*document.boxes, *(box.name for box in document.boxes.values())}
    taken_files = document.taken_file_names()
    added: dict[str, BoxRecord] = {}
    notes = []
    for box in kit.boxes:
        name = unused_name(box.name, taken_names)
        if name != box.name:
            notes.append(f"There is already a box named '{box.name}', so the kit's is '{name}'.")
        file = file_name_for(name, taken_files)
        parents = tuple(added[parent].id for parent in box.parents)
        digest = document.add_code(box.code)
        added[box.name] = BoxRecord(new_box_id(), name, file, parents, digest=digest)
        taken_names.add(name)
        taken_files.add(file)

    # The record comes first: without its boxes, it counts for nothing.
    boxes = {name: InstalledBox(box.id, box.digest) for name, box in added.items()}
    files = {path: digest_of(data) for path, data in kit.files.items()}
    add_record(document.folder, InstalledKit(kit.name, kit.source, time.time(), boxes, files))
    document.commit(who, f"install the kit {kit.name}", {box.id: box for box in added.values()})
    return list(added.values()), notes
