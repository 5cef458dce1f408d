"""Carries out the requests that install, inspect and export kits."""

import asyncio
import os
from collections.abc import Iterable
from pathlib import Path

from fieldterm.agent.provenance import mark_box, mark_guide, read_marks
from fieldterm.chatlog.redaction import Redactor
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.kits.comparing import compare
from fieldterm.notebook.kits.exporting import export_kit
from fieldterm.notebook.kits.installing import add_boxes, copy_files, refuse_if_installed
from fieldterm.notebook.kits.kit import kit_source, read_kit, shipped_names
from fieldterm.notebook.kits.snapshot import take_snapshot

_STRANGER_NOTE = (
    "This kit is not one of fieldterm's. Its boxes run with your rights: read them first."
)


async def handle_kit_request(
    document: Document, request: p.KitRequest, who: str, secrets: Iterable[str]
) -> object:
    match request:
        case p.InstallKit():
            return await _install(document, request, who)
        case p.InspectKit():
            source = kit_source(request.kit, document.working_folder) if request.kit else ""
            return await asyncio.to_thread(compare, take_snapshot(document), source)
        case p.ExportKit():
            return await _export(document, request, secrets)


def export_folder(document: Document, given: str) -> Path:
    if not given or not given.isprintable():
        raise FieldtermError("Give the path of a new folder for the kit.")
    return Path(os.path.realpath(document.working_folder / os.path.expanduser(given)))


async def _install(document: Document, request: p.InstallKit, who: str) -> p.InstalledBoxes:
    kit = await asyncio.to_thread(read_kit, kit_source(request.kit, document.working_folder))
    refuse_if_installed(document, kit)
    if kit.manifest.from_archive:
        for path in kit.files:
            if path.startswith("guides/"):
                mark_guide(document.folder, path)
    notes = await asyncio.to_thread(copy_files, document.folder, kit)
    refuse_if_installed(document, kit)  # Another client may have been quicker.
    boxes, box_notes = add_boxes(document, kit, who)
    if kit.manifest.from_archive:
        for box in boxes:
            mark_box(document.folder, box.id)
    notes += box_notes
    if kit.source not in shipped_names():
        notes.insert(0, _STRANGER_NOTE)
    return p.InstalledBoxes(kit.name, [box.id for box in boxes], list(kit.files), notes)


async def _export(
    document: Document, request: p.ExportKit, secrets: Iterable[str]
) -> p.ExportedKit:
    box_ids = [document.find(box).id for box in request.boxes or document.boxes]
    marks = read_marks(document.folder)
    return await asyncio.to_thread(
        export_kit,
        take_snapshot(document),
        box_ids,
        request.guides,
        export_folder(document, request.folder),
        from_archive=marks.boxes | marks.guides,
        redactor=Redactor(list(secrets)),
    )
