"""Reads and writes Jupyter notebooks. Import this late: nbformat is slow to load."""

import base64
import html
import re
import warnings
from contextlib import suppress
from typing import Any

import msgspec
import nbformat
from nbformat import v4

from fieldterm.chatlog.text import without_colour_codes
from fieldterm.errors import FieldtermError
from fieldterm.files import with_lf_line_ends
from fieldterm.notebook.interchange.cells import Cell, CellOutput, Picture, comment_out
from fieldterm.notebook.model import Entry, Table
from fieldterm.text import clean_text

_PICTURE_SUFFIXES = {"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif"}
_PICTURE_TYPES = {suffix: kind for kind, suffix in _PICTURE_SUFFIXES.items()}
# These only set up Jupyter itself, and nearly every notebook begins with one.
_JUPYTER_SETTING = re.compile(r"%(matplotlib|config|load_ext|reload_ext|autoreload)\b")
_ERROR_SUMMARY = re.compile(r"([A-Za-z_][\w.]*)(?:: (.*))?$")
_METADATA = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python"},
}


class _BoxMetadata(msgspec.Struct):
    """What we keep in a cell's metadata, under the key `fieldterm`."""

    name: str = ""
    parents: list[str] | None = None
    version: int = 1


def read_notebook(text: str, origin: str) -> list[Cell]:
    try:
        with warnings.catch_warnings(action="ignore"):
            notebook = nbformat.reads(text, as_version=4)
        metadata = notebook.metadata
        language = metadata.get("kernelspec", {}).get("language")
        language = language or metadata.get("language_info", {}).get("name") or "python"
        if not language.lower().startswith("python"):
            raise FieldtermError(f"{origin} is a notebook in {language}, and boxes are Python.")
        return [_read_cell(cell) for cell in notebook.cells]
    except FieldtermError:
        raise
    except Exception as error:  # nbformat lets through whatever a malformed file causes.
        cause = str(error.__cause__ or error).partition("\n")[0][:200]
        raise FieldtermError(f"{origin} cannot be read as a Jupyter notebook: {cause}") from None


def _read_cell(node: Any) -> Cell:
    ours = _BoxMetadata()
    with suppress(msgspec.ValidationError):
        ours = msgspec.convert(node.get("metadata", {}).get("fieldterm", {}), _BoxMetadata)
    source = with_lf_line_ends(clean_text(node.source))
    cell = Cell(source, node.cell_type != "code", clean_text(ours.name), ours.parents)
    if not cell.is_markdown:
        cell.source = comment_out(source, _JUPYTER_SETTING)
        cell.outputs = [_read_output(output) for output in node.get("outputs", [])]
    return cell


def _read_output(node: Any) -> CellOutput:
    if node.output_type == "stream":
        return CellOutput(
            Entry("stderr" if node.name == "stderr" else "stdout", clean_text(node.text))
        )
    if node.output_type == "error":
        text = "\n".join(node.traceback) or f"{node.ename}: {node.evalue}"
        return CellOutput(Entry("error", without_colour_codes(clean_text(text))))
    data = node.get("data", {})
    entry = Entry("result" if node.output_type == "execute_result" else "display", "")
    entry.text = clean_text(data.get("text/markdown") or data.get("text/plain") or ", ".join(data))
    if "text/markdown" in data:
        entry.form = "markdown"
    for kind, suffix in _PICTURE_SUFFIXES.items():
        if kind in data:
            with suppress(ValueError):  # A damaged picture leaves its text.
                return CellOutput(entry, Picture(base64.b64decode(data[kind]), suffix))
    return CellOutput(entry)


def write_notebook(cells: list[Cell]) -> str:
    nodes = [_write_cell(cell, number) for number, cell in enumerate(cells, 1)]
    return f"{nbformat.writes(v4.new_notebook(cells=nodes, metadata=_METADATA))}\n"


def _write_cell(cell: Cell, number: int) -> Any:
    metadata = {"fieldterm": msgspec.to_builtins(_BoxMetadata(cell.name, cell.parents))}
    # With fixed ids, two exports of the same boxes are the same file.
    fields = {"id": f"box-{number}", "metadata": metadata}
    if cell.is_markdown:
        return v4.new_markdown_cell(cell.source, **fields)
    outputs = [_write_output(output) for output in cell.outputs]
    return v4.new_code_cell(cell.source, outputs=outputs, **fields)


def _write_output(output: CellOutput) -> Any:
    entry, picture = output
    if entry.kind in ("stdout", "stderr"):
        return v4.new_output("stream", name=entry.kind, text=entry.text)
    if entry.kind == "error":
        lines = entry.text.rstrip("\n").split("\n")
        summaries = [match for line in lines if (match := _ERROR_SUMMARY.match(line))]
        name, value = summaries[-1].groups("") if summaries else ("Error", lines[-1])
        return v4.new_output("error", ename=name, evalue=value, traceback=lines)
    data = {"text/plain": entry.text}
    if entry.form == "markdown":
        data["text/markdown"] = entry.text
    if entry.table:
        data["text/html"] = _html_table(entry.table)
    if picture and picture.suffix in _PICTURE_TYPES:
        data[_PICTURE_TYPES[picture.suffix]] = base64.b64encode(picture.data).decode()
    return v4.new_output("execute_result" if entry.kind == "result" else "display_data", data)


def _html_table(table: Table) -> str:
    def row(tag: str, values: list[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(value)}</{tag}>' for value in values)}</tr>\n"

    body = "".join(row("td", values) for values in table.rows)
    note = f"\n<p>{html.escape(table.note)}</p>" if table.note else ""
    return f"<table>\n{row('th', table.columns)}{body}</table>{note}"
