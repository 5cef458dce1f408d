"""Turning a value into an output entry. Libraries are recognised, never imported for it."""

from __future__ import annotations

import base64
import io
import json
import pprint
import struct
import sys
import zlib
from collections.abc import Iterable, Mapping, Sequence
from html.parser import HTMLParser
from itertools import islice
from typing import Any

_ROWS, _COLUMNS, _CELL_CHARS = 200, 30, 200
_LONGEST_TEXT = 1_000_000
_LARGEST_PICTURE = 20 << 20
_PICTURES = {"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif"}
# In the order that a terminal can make use of them.
_REPRS = {
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "text/markdown": "_repr_markdown_",
    "text/html": "_repr_html_",
    "application/json": "_repr_json_",
    "text/latex": "_repr_latex_",
    "image/svg+xml": "_repr_svg_",
}


class Shown(dict[str, Any]):
    """An entry's fields, and perhaps a `picture`."""


def entry_for(value: Any, width: int, quote_strings: bool = False) -> Shown:
    if isinstance(value, Shown):
        return Shown(value)
    shown = None
    if isinstance(value, str) and not quote_strings:
        shown = Shown(text=value)
    elif not isinstance(value, type):
        shown = _of_library(value, width) or _of_records(value) or _of_reprs(value)
    shown = shown or Shown(text=pprint.pformat(value, width=width, compact=True, sort_dicts=False))
    shown["text"] = shown["text"][:_LONGEST_TEXT]
    return shown


def table_entry(
    columns: Sequence[Any], rows: Iterable[Iterable[Any]], total: int, note: str = ""
) -> Shown:
    names = [_cell(name) for name in columns[:_COLUMNS]]
    cells = [[_cell(value) for value in islice(row, len(names))] for row in islice(rows, _ROWS)]
    cells = [row + [""] * (len(names) - len(row)) for row in cells]
    notes = [note, f"{_ROWS} of {total:,} rows" * (total > _ROWS)]
    notes.append(f"{_COLUMNS} of {len(columns):,} columns" * (len(columns) > _COLUMNS))
    note = ", ".join(filter(None, notes))
    widths = [max(map(len, column)) for column in zip(names, *cells)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (names, *cells)]
    text = "\n".join([*lines, *([f"({note})"] if note else [])])
    return Shown(text=text, table={"columns": names, "rows": cells, "note": note})


def picture_entry(data: bytes, suffix: str, caption: str) -> Shown:
    if len(data) > _LARGEST_PICTURE:
        return Shown(text=f"{caption}: over the limit of {_LARGEST_PICTURE >> 20} MB")
    return Shown(text=caption, picture=[base64.b64encode(data).decode(), suffix])


def _cell(value: Any) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else "" if value is None else str(value)
    return " ".join(text[:_CELL_CHARS].split())


def _is(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _of_library(value: Any, width: int) -> Shown | None:
    if _is(value, "numpy", "ndarray") and value.ndim:
        return _of_array(value)
    if _is(value, "pandas", "Series"):
        value = value.to_frame()
    if _is(value, "pandas", "DataFrame"):
        return table_entry([value.index.name, *value.columns], value.itertuples(), len(value))
    if _is(value, "polars", "DataFrame"):
        return table_entry(value.columns, value.iter_rows(), len(value))
    if _is(value, "matplotlib.figure", "Figure"):
        value.savefig(file := io.BytesIO(), format="png", bbox_inches="tight")
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close(value)  # Or it would be shown again when the run ends.
        titles = [axes.get_title() for axes in value.axes if axes.get_title()]
        return picture_entry(file.getvalue(), ".png", ", ".join(titles) or "plot")
    if _is(value, "rich.markdown", "Markdown"):
        return Shown(text=value.markup, form="markdown")
    if "rich" in sys.modules and any(
        hasattr(type(value), m) for m in ("__rich_console__", "__rich__")
    ):
        from rich.console import Console

        page = io.StringIO()
        Console(file=page, width=width, force_terminal=True, color_system="truecolor").print(value)
        return Shown(text=page.getvalue().rstrip("\n"), form="ansi")
    return None


def _of_array(array: Any) -> Shown:
    note = f"{' × '.join(map(str, array.shape))} {array.dtype}"
    if array.ndim == 3 and array.shape[2] in (3, 4) and array.dtype == "uint8" and array.size:
        return picture_entry(_png(array), ".png", note)
    if array.ndim == 2 and array.size:
        rows = ([n, *row[:_COLUMNS].tolist()] for n, row in enumerate(array))
        return table_entry(["", *range(array.shape[1])], rows, len(array), note)
    return Shown(text=f"{array!r}\n({note})")


def _png(pixels: Any) -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8, 2 if channels == 3 else 6, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + data) + chunk(b"IEND")


def _of_records(value: Any) -> Shown | None:
    if not (isinstance(value, list) and value and all(isinstance(r, Mapping) for r in value)):
        return None
    columns = list(dict.fromkeys(key for row in value[:_ROWS] for key in row))
    rows = ([row.get(key) for key in columns] for row in value)
    return table_entry(columns, rows, len(value)) if columns else None


def _of_reprs(value: Any) -> Shown | None:
    """Jupyter's methods. Each may give nothing, or its data with metadata beside it."""

    def call(method: str, **arguments: None) -> Any:
        made = getattr(value, method)(**arguments) if hasattr(type(value), method) else None
        return made[0] if isinstance(made, tuple) else made

    bundle = call("_repr_mimebundle_", include=None, exclude=None) or {}
    for kind in (*_REPRS, "image/gif", "text/plain"):
        data = bundle.get(kind) or (call(_REPRS[kind]) if kind in _REPRS else None)
        if not data:
            continue
        if kind in _PICTURES:
            data = base64.b64decode(data) if isinstance(data, str) else bytes(data)
            return picture_entry(data, _PICTURES[kind], type(value).__name__)
        if kind == "text/markdown":
            return Shown(text=str(data), form="markdown")
        if kind == "application/json" and not isinstance(data, str):
            return Shown(text=json.dumps(data, indent=2, ensure_ascii=False, default=str))
        if kind not in ("text/html", "image/svg+xml"):
            return Shown(text=str(data))
        if shown := _Html(str(data)).entry():
            return shown
    return None


class _Html(HTMLParser):
    """The words of a page, and its table if it is one."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self._words: list[str] = []
        self._rows: list[list[str]] = []
        self._hidden = self._in_cell = False
        self.feed(html)
        self.close()

    def entry(self) -> Shown | None:
        text = "\n".join(filter(None, map(str.strip, "".join(self._words).split("\n"))))
        if rows := list(filter(None, self._rows)):
            heading = rows[0] + [""] * (max(map(len, rows)) - len(rows[0]))
            return table_entry(heading, rows[1:], len(rows) - 1, text[:_CELL_CHARS])
        return Shown(text=text) if text else None

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._hidden = tag in ("script", "style")
        if tag == "tr":
            self._rows.append([])
            self._in_cell = False
        elif tag in ("td", "th") and self._rows:
            self._rows[-1].append("")
            self._in_cell = True
        elif tag in ("p", "div", "br", "li", "h1", "h2", "h3", "pre", "text"):
            self._words.append("\n")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        self._in_cell = self._in_cell and tag not in ("td", "th", "table")

    def handle_data(self, data: str) -> None:
        if self._in_cell:
            self._rows[-1][-1] += data
        elif not self._hidden:
            self._words.append(data)
