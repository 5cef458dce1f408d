"""Carries out the requests that import and export boxes."""

import asyncio

from fieldterm.engine import protocol as p
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.interchange.exporting import document_cells, export_notes, write_cells
from fieldterm.notebook.interchange.importing import add_cells, import_notes, read_cells
from fieldterm.notebook.runs.output_store import OutputStore


async def import_boxes(
    document: Document, outputs: OutputStore, request: p.ImportBoxes, who: str
) -> p.Imported:
    path = document.working_folder / request.path
    cells = await asyncio.to_thread(read_cells, path)
    notes = await asyncio.to_thread(import_notes, cells)
    boxes = add_cells(document, outputs, cells, who, path.name)
    return p.Imported([box.id for box in boxes], notes)


async def export_boxes(
    document: Document, outputs: OutputStore, request: p.ExportBoxes
) -> p.Exported:
    cells = document_cells(document, outputs)
    text = await asyncio.to_thread(write_cells, cells, request.format)
    notes = await asyncio.to_thread(export_notes, cells, request.format)
    return p.Exported(text, len(cells), notes)
