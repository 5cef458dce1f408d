"""Writes a document's boxes as a notebook or a script, in an order in which they can run."""

import ast
import symtable
import warnings
from contextlib import suppress
from pathlib import Path

from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.documents.graph import parents_first
from fieldterm.notebook.interchange.cells import Cell, CellOutput, Picture, markdown_of, parse
from fieldterm.notebook.interchange.formats import FileFormat
from fieldterm.notebook.interchange.scripts import write_script
from fieldterm.notebook.model import Entry
from fieldterm.notebook.runs.output_store import OutputStore

_ONLY_IN_BOXES = {
    "agent_extension", "ai_tool", "archive", "asset", "build_runner", "chart", "display", "embed",
    "every", "markdown", "model_file", "on_stop", "onnx_session", "qualified_source",
}  # fmt: skip
_MAX_NOTES = 5


def document_cells(document: Document, outputs: OutputStore) -> list[Cell]:
    """Return a cell for each box. Output is left out if the code has changed since it ran."""
    if not document.boxes:
        raise FieldtermError("There are no boxes to export.")
    cells = []
    for box_id in parents_first(document.boxes, document.boxes):
        box = document.boxes[box_id]
        code = document.code(box)
        cell = Cell(code, name=box.name, parents=[document.boxes[id].name for id in box.parents])
        if (text := markdown_of(code)) is not None:
            cell.source = text
            cell.is_markdown = True
        elif outputs[box_id].digest == box.digest:
            entries = outputs[box_id].read().entries
            cell.outputs = [_with_picture(entry) for entry in entries if entry.kind != "note"]
        cells.append(cell)
    return cells


def write_cells(cells: list[Cell], file_format: FileFormat) -> str:
    if file_format == "py":
        return write_script(cells)
    from fieldterm.notebook.interchange.ipynb import write_notebook

    return write_notebook(cells)


def export_notes(cells: list[Cell], file_format: FileFormat) -> list[str]:
    """Say what will behave differently outside fieldterm, where all cells share their names."""
    notes = []
    undefined: set[str] = set()
    last_definer: dict[str, str] = {}
    # For each cell, the cell from which it and its descendants get each name.
    definers: dict[str, dict[str, str]] = {}
    for cell in cells:
        inherited: dict[str, str] = {}
        for parent in cell.parents or ():
            inherited |= definers[parent]
        code = "" if cell.is_markdown else cell.source
        if file_format == "py" and not _compiles(code):
            notes.append(f"'{cell.name}' is not plain Python. Check it in the script.")
        read, defined = _global_names(code)
        undefined |= read - defined - last_definer.keys()
        for name in sorted(read & inherited.keys()):
            if last_definer[name] != inherited[name]:
                notes.append(
                    f"'{cell.name}' gets `{name}` from '{inherited[name]}', but in the file"
                    f" '{last_definer[name]}' sets it in between."
                )
        own = dict.fromkeys(defined, cell.name)
        definers[cell.name] = inherited | own
        last_definer |= own
    if file_format == "ipynb":
        undefined.discard("display")  # Jupyter has its own.
    if missing := sorted(undefined & _ONLY_IN_BOXES):
        notes.insert(0, f"The code uses names that only boxes have: {', '.join(missing)}.")
    return notes[:_MAX_NOTES]


def _with_picture(entry: Entry) -> CellOutput:
    path = Path(entry.image)
    if entry.image and not path.is_symlink():  # A link could put any file into the export.
        with suppress(OSError):
            return CellOutput(entry, Picture(path.read_bytes(), path.suffix))
    return CellOutput(entry)


def _compiles(code: str) -> bool:
    """Unlike parsing, this also refuses a top-level `await`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(code, "box", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _global_names(code: str) -> tuple[set[str], set[str]]:
    """Return the names that code may take from earlier cells, and those that it sets."""
    read: set[str] = set()
    defined: set[str] = set()
    tree = parse(code)
    for statement in tree.body if tree else ():
        with suppress(SyntaxError, RecursionError):
            table = symtable.symtable(ast.unparse(statement), "box", "exec")
            read |= _globals_read(table) - defined
            for symbol in table.get_symbols():
                name = symbol.get_name()
                # Two boxes that import the same name get the same thing, which is no clash.
                if symbol.is_assigned() or (symbol.is_imported() and name in _ONLY_IN_BOXES):
                    defined.add(name)
    return read, defined


def _globals_read(table: symtable.SymbolTable) -> set[str]:
    symbols = table.get_symbols()
    names = {each.get_name() for each in symbols if each.is_global() and each.is_referenced()}
    return names.union(*map(_globals_read, table.get_children()))
