"""Reports how a document differs from a kit. It only reads."""

import difflib
from collections.abc import Iterator

from fieldterm.blobs import digest_of
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import decode_text
from fieldterm.notebook.kits.kit import Kit, path_inside, read_kit
from fieldterm.notebook.kits.model import Difference, KitReport, Side
from fieldterm.notebook.kits.records import InstalledKit
from fieldterm.notebook.kits.snapshot import Snapshot

_MAX_COMPARED_LINES = 3000  # The time that difflib takes grows with the square of this.


def compare(document: Snapshot, source: str = "") -> list[KitReport]:
    """Compare the document with one kit, or else with each kit that it was given."""
    if source:
        kit = read_kit(source)
        same = [old for old in document.kits if old.source == source]
        # A newer copy of a kit is usually in another folder of the same name.
        namesakes = [old for old in document.kits if old.name == kit.name]
        return [_report(document, kit, next(iter(same + namesakes), None))]
    reports = []
    for record in document.kits:
        try:
            reports.append(_report(document, read_kit(record.source), record))
        except (FieldtermError, OSError) as error:
            reports.append(KitReport(record.name, record.source, True, problem=describe(error)))
    return reports


def _report(document: Snapshot, kit: Kit, record: InstalledKit | None) -> KitReport:
    ids = _match_boxes(document, kit, record)
    differences = [
        *_box_differences(document, kit, record, ids),
        *_connection_differences(document, kit, ids),
        *_file_differences(document, kit, record),
    ]
    is_installed = record is not None and record.source == kit.source
    return KitReport(
        kit.name, kit.source, is_installed, differences, from_archive=kit.manifest.from_archive
    )


def _match_boxes(document: Snapshot, kit: Kit, record: InstalledKit | None) -> dict[str, str]:
    """Return the id of the document's box for each of the kit's. A renamed box is still found."""
    installed = record.boxes if record else {}
    installed_ids = {box.id for box in installed.values()}
    by_name = {box.name: box.id for box in document.boxes.values() if box.id not in installed_ids}
    ids = {}
    for box in kit.boxes:
        if box.name in installed and installed[box.name].id in document.boxes:
            ids[box.name] = installed[box.name].id
        elif box.name in by_name:
            ids[box.name] = by_name[box.name]
    return ids


def _box_differences(
    document: Snapshot, kit: Kit, record: InstalledKit | None, ids: dict[str, str]
) -> Iterator[Difference]:
    installed = {name: box.digest for name, box in record.boxes.items()} if record else None
    for box in kit.boxes:
        ours = document.code[ids[box.name]].encode() if box.name in ids else None
        if found := _difference(box.name, box.code.encode(), ours, installed, is_box=True):
            yield found
    dropped = {box.id for box in record.boxes.values()} if record else set()
    of_other_kits = {
        box.id for other in document.kits if other is not record for box in other.boxes.values()
    }
    for own in document.boxes.values():
        if own.id not in ids.values() and own.id not in of_other_kits:
            side: Side = "kit" if own.id in dropped else ""
            yield Difference("box", own.name, "only in the document", side)


def _connection_differences(
    document: Snapshot, kit: Kit, ids: dict[str, str]
) -> Iterator[Difference]:
    """Only boxes that both sides have are compared, and they go by their names in the kit."""
    kit_names = {box_id: name for name, box_id in ids.items()}
    for box in kit.boxes:
        if box.name not in ids:
            continue
        parents = [
            kit_names.get(parent, document.boxes[parent].name)
            for parent in document.boxes[ids[box.name]].parents
        ]
        for parent in box.parents:
            if parent not in parents:
                yield Difference("connection", f"{parent} → {box.name}", "only in the kit")
        for parent in parents:
            if parent not in box.parents:
                yield Difference("connection", f"{parent} → {box.name}", "only in the document")


def _file_differences(
    document: Snapshot, kit: Kit, record: InstalledKit | None
) -> Iterator[Difference]:
    installed = record.files if record else None
    for path, theirs in kit.files.items():
        file = path_inside(document.folder, path)
        ours = file.read_bytes() if file.is_file() else None
        if found := _difference(path, theirs, ours, installed, is_box=False):
            yield found
    for path in installed or ():
        if path not in kit.files and path_inside(document.folder, path).exists():
            yield Difference("file", path, "only in the document", "kit")


def _difference(
    name: str, theirs: bytes, ours: bytes | None, installed: dict[str, str] | None, *, is_box: bool
) -> Difference | None:
    """`installed` has the digests at the time of the install, if there was one."""
    if ours == theirs:
        return None
    difference = Difference("box" if is_box else "file", name, "changed")
    if ours is None:
        difference.status = "only in the kit"
        if installed is not None:
            difference.changed_in = "document" if name in installed else "kit"
        return difference
    difference.diff = _text_diff(theirs, ours)
    if installed is None:
        return difference
    if installed.get(name) == digest_of(theirs):
        difference.changed_in = "document"
    elif installed.get(name) == digest_of(ours):
        difference.changed_in = "kit"
    else:
        difference.changed_in = "both"
    return difference


def _text_diff(theirs: bytes, ours: bytes) -> str:
    try:
        old, new = (decode_text(data, "").splitlines() for data in (theirs, ours))
    except FieldtermError:
        return "(not text)"
    if max(len(old), len(new)) > _MAX_COMPARED_LINES:
        return "(too long to compare line by line)"
    return "\n".join(difflib.unified_diff(old, new, "kit", "document", lineterm=""))
