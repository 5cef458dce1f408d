"""Turns a Python value into the text, table or picture that a box's output shows.

Values from numpy, pandas and other libraries are recognised without importing those libraries.
"""

from __future__ import annotations

import base64
import io
import json
import pprint
import struct
import sys
import zlib
from collections.abc import Mapping
from html.parser import HTMLParser
from typing import Any

from . import tables

_MAX_ROWS = 200
_MAX_COLUMNS = 30
_MAX_TEXT_CHARS = 1_000_000
_MAX_PICTURE_BYTES = 20 << 20
_PICTURE_SUFFIXES = {"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif"}
# Jupyter's methods by MIME type, with the most useful in a terminal first.
_REPR_METHODS = {
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "text/markdown": "_repr_markdown_",
    "text/html": "_repr_html_",
    "application/json": "_repr_json_",
    "text/latex": "_repr_latex_",
    "image/svg+xml": "_repr_svg_",
}
_MIME_TYPES = (*_REPR_METHODS, "image/gif", "text/plain")


class DisplayData(dict[str, Any]):
    """The fields of an output entry, and for a picture, `picture`: [base64 data, file suffix]."""

    table_source: tables.TableSource | None = None
    """The whole of a table, if the entry has room for only a part."""


# `execution.is_in_box_code` recognises this function by its name.
def to_display_data(value: Any, width: int, quote_strings: bool = False) -> DisplayData:
    """Choose the richest way to show a value, falling back to its pretty-printed repr."""
    if isinstance(value, DisplayData):
        return DisplayData(value)
    data = None
    if isinstance(value, str) and not quote_strings:
        data = DisplayData(text=value)
    elif not isinstance(value, type):
        data = _from_library(value, width) or _from_list_of_dicts(value) or _from_reprs(value)
    if data is None:
        data = DisplayData(text=pprint.pformat(value, width=width, compact=True, sort_dicts=False))
    data["text"] = data["text"][:_MAX_TEXT_CHARS]
    return data


def table_data(source: tables.TableSource, note: str = "") -> DisplayData:
    """Make a table of the first rows and columns, with a note on how many were left out."""
    table = source.page(0, 0, _MAX_ROWS, _MAX_COLUMNS)
    header, body = table["columns"], table["rows"]
    row_count, columns = source.row_count, source.columns

    notes = [note] if note else []
    if row_count > _MAX_ROWS:
        notes.append(f"{_MAX_ROWS} of {row_count:,} rows")
    if len(columns) > _MAX_COLUMNS:
        notes.append(f"{_MAX_COLUMNS} of {len(columns):,} columns")
    note = ", ".join(notes)

    widths = [max(map(len, column)) for column in zip(header, *body)]
    lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in (header, *body)]
    if note:
        lines.append(f"({note})")
    table.update(
        note=note,
        row_count=row_count,
        column_count=len(columns),
        index_columns=source.index_columns,
        is_shared=source.is_shared,
    )
    data = DisplayData(text="\n".join(lines), table=table)
    if row_count > _MAX_ROWS or len(columns) > _MAX_COLUMNS:
        data.table_source = source
    return data


def _picture_data(content: bytes, suffix: str, caption: str) -> DisplayData:
    if len(content) > _MAX_PICTURE_BYTES:
        return DisplayData(text=f"{caption}: over the limit of {_MAX_PICTURE_BYTES >> 20} MB")
    return DisplayData(text=caption, picture=[base64.b64encode(content).decode(), suffix])


def _pad(cells: list[str], length: int) -> list[str]:
    return cells + [""] * (length - len(cells))


def _is_instance(value: Any, module: str, class_name: str) -> bool:
    """Like `isinstance`, but False if the class's module has not been imported."""
    return isinstance(value, getattr(sys.modules.get(module), class_name, ()))


def _from_library(value: Any, width: int) -> DisplayData | None:
    if hasattr(type(value), "_fieldterm_view_"):
        return _from_view(value._fieldterm_view_())
    if _is_instance(value, "numpy", "ndarray") and value.ndim:
        return _from_array(value)
    if _is_instance(value, "pandas", "Series") or _is_instance(value, "polars", "Series"):
        value = value.to_frame()
    if _is_instance(value, "pandas", "DataFrame"):
        return table_data(tables.from_pandas(value))
    if _is_instance(value, "polars", "DataFrame"):
        return table_data(tables.from_polars(value))
    if _is_instance(value, "matplotlib.figure", "Figure"):
        return _from_figure(value)
    if _is_instance(value, "rich.markdown", "Markdown"):
        return DisplayData(text=value.markup, form="markdown")
    is_renderable = hasattr(type(value), "__rich_console__") or hasattr(type(value), "__rich__")
    if is_renderable and "rich" in sys.modules:
        return _from_rich_renderable(value, width)
    return None


def _from_view(view: Any) -> DisplayData:
    """Show a `fieldterm.compute.View`."""
    return _picture_data(view._repr_png_(), ".png", str(view.caption))


def _from_figure(figure: Any) -> DisplayData:
    png = io.BytesIO()
    figure.savefig(png, format="png", bbox_inches="tight")
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close(figure)  # Otherwise it would be shown again when the run ends.
    titles = [axes.get_title() for axes in figure.axes if axes.get_title()]
    return _picture_data(png.getvalue(), ".png", ", ".join(titles) or "plot")


def _from_rich_renderable(renderable: Any, width: int) -> DisplayData:
    from rich.console import Console

    rendered = io.StringIO()
    console = Console(file=rendered, width=width, force_terminal=True, color_system="truecolor")
    console.print(renderable)
    return DisplayData(text=rendered.getvalue().rstrip("\n"), form="ansi")


def _from_array(array: Any) -> DisplayData:
    note = f"{' × '.join(map(str, array.shape))} {array.dtype}"
    is_picture = array.ndim == 3 and array.shape[2] in (3, 4) and array.dtype == "uint8"
    if is_picture and array.size:
        return _picture_data(_encode_png(array), ".png", note)
    has_columns = array.ndim == 2 or (array.ndim == 1 and array.dtype.names)
    if has_columns and array.size:
        return table_data(tables.from_array(array), note)
    return DisplayData(text=f"{array!r}\n({note})")


def _encode_png(pixels: Any) -> bytes:
    """Encode an RGB or RGBA array. The kernel's Python may have no imaging library."""

    def chunk(name: bytes, content: bytes) -> bytes:
        checksum = zlib.crc32(name + content)
        return struct.pack(">I", len(content)) + name + content + struct.pack(">I", checksum)

    height, width, channels = pixels.shape
    colour_type = 2 if channels == 3 else 6
    header = struct.pack(">IIBBBBB", width, height, 8, colour_type, 0, 0, 0)
    scanlines = b"".join(b"\0" + row.tobytes() for row in pixels)
    chunks = [chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(scanlines)), chunk(b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def _from_list_of_dicts(value: Any) -> DisplayData | None:
    if not isinstance(value, list) or not all(isinstance(item, Mapping) for item in value):
        return None
    source = tables.from_dicts(value)
    return table_data(source) if source.columns else None


def _from_reprs(value: Any) -> DisplayData | None:
    """Use the first of Jupyter's `_repr_*_` methods that gives something to show."""
    bundle = _call_repr(value, "_repr_mimebundle_", include=None, exclude=None) or {}
    for mime_type in _MIME_TYPES:
        content = bundle.get(mime_type)
        if not content and mime_type in _REPR_METHODS:
            content = _call_repr(value, _REPR_METHODS[mime_type])
        if not content:
            continue
        if data := _from_mime_content(mime_type, content, caption=type(value).__name__):
            return data
    return None


def _call_repr(value: Any, method: str, **arguments: None) -> Any:
    if not hasattr(type(value), method):
        return None
    result = getattr(value, method)(**arguments)
    return result[0] if isinstance(result, tuple) else result  # A tuple is (content, metadata).


def _from_mime_content(mime_type: str, content: Any, caption: str) -> DisplayData | None:
    if mime_type in _PICTURE_SUFFIXES:
        picture = base64.b64decode(content) if isinstance(content, str) else bytes(content)
        return _picture_data(picture, _PICTURE_SUFFIXES[mime_type], caption)
    if mime_type == "text/markdown":
        return DisplayData(text=str(content), form="markdown")
    if mime_type == "application/json" and not isinstance(content, str):
        return DisplayData(text=json.dumps(content, indent=2, ensure_ascii=False, default=str))
    if mime_type in ("text/html", "image/svg+xml"):
        return _HtmlExtractor(str(content)).display_data()
    return DisplayData(text=str(content))


class _HtmlExtractor(HTMLParser):
    """Extracts the visible text and the table rows from HTML or SVG."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self._text_parts: list[str] = []
        self._rows: list[list[str]] = []
        self._in_script_or_style = False
        self._in_cell = False
        self.feed(html)
        self.close()

    def display_data(self) -> DisplayData | None:
        """Return a table if there were rows, else the text, or None if there was neither."""
        lines = [line.strip() for line in "".join(self._text_parts).split("\n")]
        text = "\n".join(line for line in lines if line)
        rows = [row for row in self._rows if row]
        if rows:
            header = _pad(rows[0], max(map(len, rows)))
            return table_data(tables.from_rows(header, rows[1:]), text[: tables.MAX_CELL_CHARS])
        return DisplayData(text=text) if text else None

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._in_script_or_style = tag in ("script", "style")
        if tag == "tr":
            self._rows.append([])
            self._in_cell = False
        elif tag in ("td", "th") and self._rows:
            self._rows[-1].append("")
            self._in_cell = True
        elif tag in ("p", "div", "br", "li", "h1", "h2", "h3", "pre", "text"):
            self._text_parts.append("\n")

    def handle_endtag(self, tag: str) -> None:
        self._in_script_or_style = False
        if tag in ("td", "th", "table"):
            self._in_cell = False

    def handle_data(self, data: str) -> None:
        if self._in_cell:
            self._rows[-1][-1] += data
        elif not self._in_script_or_style:
            self._text_parts.append(data)
