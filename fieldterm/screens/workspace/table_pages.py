"""The cells of one table: those that its entry holds, and pages that are read on demand."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from rich.cells import cell_len

from fieldterm.chatlog.text import escape_controls
from fieldterm.engine.protocol import ReadTable, Table, TablePage

PAGE_ROWS = 100
PAGE_COLUMNS = 30
MISSING_VALUES = {"", "nan", "NaN", "NaT", "<NA>", "None", "null"}
_MAX_FETCHED_PAGES = 16
_NUMBER = re.compile(r"[-+]?(inf|[\d,]*\.?\d+([eE][-+]?\d+)?%?)")
_LEFT_OUT = re.compile(r"(?:^|, )\d+ of (\d(?:,?\d)*) (rows|columns)")

ReadPage = Callable[[ReadTable], Awaitable[TablePage]]
PageKey = tuple[int, int]
"""A page's position, as its first row and its first column."""


@dataclass
class Column:
    """What is known of a column from the cells seen so far. Its widths never shrink."""

    name: str
    is_numeric: bool = True
    text_width: int = 0
    whole_width: int = 0
    """The width of its numbers before the decimal point."""
    fraction_width: int = 0

    def measure(self, cell: str) -> None:
        self.text_width = max(self.text_width, cell_len(cell))
        if self.is_numeric and (cell in MISSING_VALUES or _NUMBER.fullmatch(cell)):
            whole, point, fraction = cell.partition(".")
            self.whole_width = max(self.whole_width, len(whole))
            self.fraction_width = max(self.fraction_width, len(point + fraction))
        else:
            self.is_numeric = False


class TablePages:
    """Holds the entry's own cells and a few fetched pages, however large the table is."""

    def __init__(self, table: Table, can_fetch: bool) -> None:
        self.table = table
        self.description = _LEFT_OUT.sub("", table.note)
        # Output that an earlier version saved has the whole size only in its note.
        noted = {unit: int(count.replace(",", "")) for count, unit in _LEFT_OUT.findall(table.note)}
        self.total_rows = table.row_count or noted.get("rows", len(table.rows))
        self.total_columns = table.column_count or noted.get("columns", len(table.columns))
        self.is_gone = not table.id
        """Whether the kernel is known not to have the cells that the entry lacks."""
        self.is_busy = False
        self.errors: dict[PageKey, str] = {}
        self.wanted: list[PageKey] = []
        """The pages that the view needs and does not have, the most urgent first."""
        self.columns: dict[int, Column] = {}
        self._can_fetch = can_fetch
        self._fetched: dict[PageKey, list[list[str]]] = {}
        self._saved_rows = self._measure(0, table.columns, table.rows)

    @property
    def row_count(self) -> int:
        """How many rows can be reached."""
        return self.total_rows if self._reaches_kernel else len(self._saved_rows)

    @property
    def column_count(self) -> int:
        return self.total_columns if self._reaches_kernel else len(self.table.columns)

    @property
    def _reaches_kernel(self) -> bool:
        return self._can_fetch and not self.is_gone

    def is_saved(self, row: int, column: int) -> bool:
        """Return whether the entry itself holds this cell."""
        return row < len(self._saved_rows) and column < len(self.table.columns)

    def cell(self, row: int, column: int) -> str | None:
        """Return a cell's text, or None if its page has not arrived."""
        if self.is_saved(row, column):
            cells = self._saved_rows[row]
            return cells[column] if column < len(cells) else ""
        first_row, first_column = key = self.page_of(row, column)
        rows = self._fetched.get(key, [])
        if row - first_row >= len(rows):
            return None
        return rows[row - first_row][column - first_column]

    def page_of(self, row: int, column: int) -> PageKey:
        """The index has narrow pages of its own, as it is in view beside any other column."""
        first_row = row - row % PAGE_ROWS
        if column < self.table.index_columns:
            return first_row, 0
        return first_row, column - (column - self.table.index_columns) % PAGE_COLUMNS

    def want(self, rows: range, columns: list[int]) -> None:
        """Note the missing pages for a view, and for one more view below and above it."""
        below = range(rows.stop, min(self.row_count, rows.stop + len(rows)))
        above = range(max(0, rows.start - len(rows)), rows.start)
        keys = dict.fromkeys(
            self.page_of(row, column)
            for row in (*rows, *below, *above)
            for column in columns
            if not self.is_saved(row, column)
        )
        needed = list(keys)[:_MAX_FETCHED_PAGES]
        for key in needed:
            if key in self._fetched:
                self._fetched[key] = self._fetched.pop(key)  # Now it is the last to be evicted.
        self.wanted = [key for key in needed if key not in self._fetched and key not in self.errors]

    async def fetch_next(self, read_page: ReadPage) -> None:
        """Ask for the most urgent page. If the kernel is busy, the page stays wanted."""
        row, column = key = self.wanted[0]
        index_columns = self.table.index_columns
        column_count = index_columns if column < index_columns else PAGE_COLUMNS
        page = await read_page(ReadTable(self.table.id, row, column, PAGE_ROWS, column_count))
        self.is_busy = page.state == "busy"
        if page.state == "ok":
            self._fetched[key] = self._measure(column, page.columns, page.rows)
            if len(self._fetched) > _MAX_FETCHED_PAGES:
                del self._fetched[next(iter(self._fetched))]
        elif page.state == "failed":
            self.errors[key] = page.error
        elif page.state == "gone":
            self.is_gone = True
            self.wanted = []
        if not self.is_busy and key in self.wanted:
            self.wanted.remove(key)

    def _measure(self, first: int, names: list[str], rows: list[list[str]]) -> list[list[str]]:
        """Widen the columns to fit these cells, and return the cells made safe to draw."""
        columns = [
            self.columns.setdefault(number, Column(escape_controls(name)))
            for number, name in enumerate(names, first)
        ]
        safe_rows = [[escape_controls(cell) for cell in row] for row in rows]
        for row in safe_rows:
            for column, cell in zip(columns, row, strict=False):
                column.measure(cell)
        return safe_rows
