"""Adds the cells of a notebook or a script to a document, as boxes. Nothing is run."""

import re
from pathlib import Path

from fieldterm.errors import FieldtermError
from fieldterm.files import read_text
from fieldterm.notebook.documents.document import Document, new_box_id
from fieldterm.notebook.documents.storage import BoxRecord, file_name_for
from fieldterm.notebook.interchange.cells import (
    Cell,
    CellOutput,
    lines_inside_strings,
    markdown_as_code,
    parse,
)
from fieldterm.notebook.interchange.formats import format_of
from fieldterm.notebook.interchange.scripts import read_script
from fieldterm.notebook.model import Entry
from fieldterm.notebook.runs.output_store import OutputStore

_MAX_GIVEN_NAME_CHARS = 80
_MAX_MADE_NAME_CHARS = 32
_MAX_NAMES_IN_NOTE = 5
_UNKNOWN_MAGIC = re.compile(r"%(?!pip\b)%?[A-Za-z]\w*")


def read_cells(path: Path) -> list[Cell]:
    """Read a file's cells, without those that have neither text nor a name."""
    file_format = format_of(path)
    if path.exists() and not path.is_file():
        raise FieldtermError(f"{path} is not a file.")
    if file_format == "ipynb":
        from fieldterm.notebook.interchange.ipynb import read_notebook

        cells = read_notebook(read_text(path), str(path))
    else:
        cells = read_script(read_text(path), path.stem)
    cells = [cell for cell in cells if cell.source.strip() or cell.name]
    if not cells:
        raise FieldtermError(f"{path} has nothing to import.")
    return cells


def add_cells(
    document: Document, outputs: OutputStore, cells: list[Cell], who: str, origin: str
) -> list[BoxRecord]:
    """Add the cells in one edit, so that one undo removes them all."""
    taken_names = {*document.boxes, *(box.name for box in document.boxes.values())}
    taken_files = document.taken_file_names()
    ids_by_name: dict[str, str] = {}
    boxes: list[BoxRecord] = []
    for cell in cells:
        name = unused_name(_name_for(cell), taken_names)
        file = file_name_for(name, taken_files)
        if cell.parents is not None and all(parent in ids_by_name for parent in cell.parents):
            parents = [ids_by_name[parent] for parent in dict.fromkeys(cell.parents)]
        else:  # Cells that were moved or removed in another program follow the one above, too.
            parents = [box.id for box in boxes[-1:]]
        code = markdown_as_code(cell.source) if cell.is_markdown else cell.source
        box = BoxRecord(new_box_id(), name, file, tuple(parents), digest=document.add_code(code))
        boxes.append(box)
        taken_names.add(name)
        taken_files.add(file)
        ids_by_name[cell.name] = box.id
    document.commit(who, f"import {_printable(origin)}", {box.id: box for box in boxes})
    for box, cell in zip(boxes, cells, strict=True):
        _keep_output(outputs, box, cell)
    return boxes


def import_notes(cells: list[Cell]) -> list[str]:
    """Say what in these cells will not run as it did in Jupyter."""
    magics: list[str] = []
    for cell in cells:
        if cell.is_markdown or parse(cell.source):
            continue
        protected = lines_inside_strings(cell.source)
        for number, line in enumerate(cell.source.split("\n"), 1):
            if (magic := _UNKNOWN_MAGIC.match(line.lstrip())) and number not in protected:
                magics.append(magic[0])
    if not magics:
        return []
    listed = ", ".join(list(dict.fromkeys(magics))[:_MAX_NAMES_IN_NOTE])
    return [f"Boxes do not have Jupyter's {listed}. Change those lines before you run them."]


def _keep_output(outputs: OutputStore, box: BoxRecord, cell: Cell) -> None:
    """The box then counts as stale, like one whose kernel has ended."""
    saved = cell.outputs
    if cell.is_markdown:
        saved = [CellOutput(Entry("result", cell.source, form="markdown"))]
    if not saved:
        return
    record = outputs.begin(box.id, box.digest)
    record.state = "failed" if any(entry.kind == "error" for entry, _ in saved) else "ok"
    for entry, picture in saved:
        if picture:
            entry.image = outputs.store_picture(box.id, *picture)
        outputs.add(box.id, entry)


def _name_for(cell: Cell) -> str:
    """A cell without a name is called after its first line, which is often a heading."""
    if name := _printable(cell.name):
        return name[:_MAX_GIVEN_NAME_CHARS].rstrip()
    lines = [_printable(line).lstrip("# ") for line in cell.source.split("\n")]
    lines.sort(key=lambda line: line.startswith("%"))  # A magic says least about the cell.
    first = next((line for line in lines if re.search(r"\w", line)), "Cell")
    if len(first) > _MAX_MADE_NAME_CHARS:
        return f"{first[: _MAX_MADE_NAME_CHARS - 1].rstrip()}…"
    return first


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split()))).strip()


def unused_name(name: str, taken: set[str]) -> str:
    unused = name
    number = 1
    while unused in taken:
        number += 1
        suffix = f" {number}"
        unused = name[: _MAX_GIVEN_NAME_CHARS - len(suffix)] + suffix
    return unused
