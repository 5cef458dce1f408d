"""Reads any part of a frame, an array or a list as text cells, in time that depends on the part.

An output entry holds only a table's first rows and columns. The kernel keeps the value, and the
app asks for the other parts as they scroll into view.
"""

from __future__ import annotations

import sys
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

MAX_CELL_CHARS = 200
_MAX_TABLES_PER_BOX = 50
_MAX_COPIED_CELLS = 2_000_000


class TableSource(NamedTuple):
    columns: Sequence[Any]
    row_count: int
    read: Callable[[slice, slice], Iterable[Iterable[Any]]]
    """Returns the values in some rows and columns. Both slices have a start and a stop."""
    index_columns: int = 0
    """How many of the first columns label the rows."""
    is_shared: bool = False
    """Whether it was too large to copy, so that later changes to the value show in it."""

    def page(self, row: int, column: int, row_count: int, column_count: int) -> dict[str, Any]:
        columns = slice(column, column + column_count)
        header = [format_cell(name) for name in self.columns[columns]]
        rows = []
        for values in self.read(slice(row, row + row_count), columns):
            cells = [format_cell(value) for value in values]
            rows.append(cells + [""] * (len(header) - len(cells)))
        return {"columns": header, "rows": rows}


def format_cell(value: Any) -> str:
    if value is None:
        return ""
    text = _format_float(value) if isinstance(value, float) else str(value)
    if len(text) > MAX_CELL_CHARS:
        text = text[: MAX_CELL_CHARS - 1] + "…"
    return " ".join(text.split())


def _format_float(value: float) -> str:
    """Six significant digits, or more if a large amount would otherwise lose its units or cents."""
    if 1e4 <= abs(value) < 1e15:
        return f"{value:.2f}".rstrip("0").rstrip(".")
    return f"{value:.6g}"


def from_rows(columns: Sequence[Any], rows: Sequence[Sequence[Any]]) -> TableSource:
    return TableSource(columns, len(rows), lambda down, across: (row[across] for row in rows[down]))


def from_dicts(items: Sequence[Mapping[Any, Any]]) -> TableSource:
    keys = list(dict.fromkeys(key for item in items for key in item))
    is_shared = len(items) * len(keys) > _MAX_COPIED_CELLS
    kept = list(items) if is_shared else [dict(item) for item in items]

    def read(down: slice, across: slice) -> Iterable[Iterable[Any]]:
        return (map(item.get, keys[across]) for item in kept[down])

    return TableSource(keys, len(kept), read, is_shared=is_shared)


def from_array(array: Any) -> TableSource:
    """The array has two dimensions, or one dimension and named fields."""
    is_shared = array.size > _MAX_COPIED_CELLS
    kept = array.view() if is_shared else array.copy()

    def read(down: slice, across: slice) -> Iterable[Iterable[Any]]:
        data_columns = _without_index(across, 1)
        if kept.ndim == 2:
            rows = kept[down, data_columns].tolist()
        else:
            rows = [record[data_columns] for record in kept[down].tolist()]
        if across.start > 0:
            return list(rows)
        return ([number, *row] for number, row in enumerate(rows, down.start))

    names = range(kept.shape[1]) if kept.ndim == 2 else kept.dtype.names
    return TableSource(["", *names], len(kept), read, 1, is_shared)


def from_pandas(frame: Any) -> TableSource:
    # From pandas 3, a shallow copy is free, and later changes to the original do not reach it.
    copies_on_write = int(sys.modules["pandas"].__version__.partition(".")[0]) >= 3
    is_shared = not copies_on_write and frame.size > _MAX_COPIED_CELLS
    kept = frame.copy(deep=not copies_on_write and not is_shared)
    levels = range(kept.index.nlevels)

    def read(down: slice, across: slice) -> Iterable[Iterable[Any]]:
        part = kept.iloc[down].iloc[:, _without_index(across, len(levels))]
        labels = [part.index.get_level_values(level) for level in levels[across]]
        return zip(*labels, *(column for _, column in part.items()))

    names = list(kept.columns)
    if kept.columns.nlevels > 1:
        names = [" / ".join(filter(None, map(format_cell, name))) for name in names]
    return TableSource([*kept.index.names, *names], len(kept), read, len(levels), is_shared)


def from_polars(frame: Any) -> TableSource:
    kept = frame.clone()  # It shares the data, which polars never changes in place.

    def read(down: slice, across: slice) -> Iterable[Iterable[Any]]:
        part = kept.slice(down.start, down.stop - down.start)
        return zip(*(column.to_list() for column in part.get_columns()[across]))

    return TableSource(kept.columns, len(kept), read)


def _without_index(columns: slice, index_columns: int) -> slice:
    """Turn a slice of a table's columns into a slice of those that follow its index."""
    return slice(max(0, columns.start - index_columns), max(0, columns.stop - index_columns))


class _KeptTable(NamedTuple):
    box: str
    channel: str
    source: TableSource


class TableStore:
    """Keeps the values behind each box's latest tables. Any thread may use it."""

    def __init__(self) -> None:
        self._tables: dict[str, _KeptTable] = {}
        self._lock = threading.RLock()

    def keep(self, box: str, channel: str, source: TableSource) -> str:
        """Return the table's id, which no other kernel will ever use."""
        table_id = uuid.uuid4().hex
        with self._lock:
            of_box = [key for key, table in self._tables.items() if table.box == box]
            replaced = [key for key in of_box if channel and self._tables[key].channel == channel]
            for key in replaced or of_box[: 1 - _MAX_TABLES_PER_BOX]:
                del self._tables[key]
            self._tables[table_id] = _KeptTable(box, channel, source)
        return table_id

    def forget(self, box: str) -> None:
        with self._lock:
            self._tables = {key: table for key, table in self._tables.items() if table.box != box}

    def read(self, table: str, bounds: Sequence[int]) -> dict[str, Any]:
        """Return the fields of a `TablePage`. `bounds` are the arguments of `TableSource.page`."""
        kept = self._tables.get(table)
        if kept is None:
            return {"state": "gone"}
        try:
            return kept.source.page(*bounds)
        except BaseException as error:  # A cell's `__str__` may raise anything, and polars panics.
            return {"state": "failed", "error": type(error).__name__}
