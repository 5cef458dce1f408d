"""Draws the part of a table that is in view, between its header and a line on what is hidden."""

from collections.abc import Iterable

from rich.cells import cell_len
from rich.text import Text

from fieldterm.chatlog.text import format_count, one_line
from fieldterm.engine.protocol import Table
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import fit_width
from fieldterm.screens.workspace.table_pages import MISSING_VALUES, Column, TablePages

FRAME_LINES = 3
"""The header, the rule under it, and the status line."""
_GAP = "  "
_TEXT_WIDTHS_TO_TRY = range(48, 15, -1)
_SCROLLING_TEXT_WIDTH = 24
_UNREAD_COLUMN = Column("…", is_numeric=False, text_width=6)

Layout = dict[int, int]
"""The width of each column in view, by the column's number, from left to right."""


class TableView:
    """A table as `len(view)` lines. Without `can_fetch`, it has only the entry's own cells."""

    def __init__(self, table: Table, can_fetch: bool = False) -> None:
        self.pages = TablePages(table, can_fetch)
        self.first_column = 0
        """The first column in view after the index, as far as the table's ends allow."""
        self.is_wide = False
        """Whether a column of text may fill the whole width."""
        self._text_offset = 0
        """How many characters of a column that is wider than the view are scrolled off."""
        self.has_focus = False
        """Whether the arrow keys scroll it, in which case arrows point to the hidden columns."""
        self.hint = ""
        """It follows the status if anything is hidden and there is room."""

    def __len__(self) -> int:
        return self.pages.row_count + FRAME_LINES

    def lines(self, first: int, count: int, width: int, theme: ThemeStyles) -> list[Text]:
        """Draw `count` lines from line `first`. The header and the status line stay in view."""
        count = min(count, len(self) - first)
        if count > FRAME_LINES:
            heading_count, first_row = 2, first
        else:  # There is no room to repeat the header.
            heading_count, first_row = max(0, min(2 - first, count - 1)), max(0, first - 2)
        rows = range(first_row, first_row + count - heading_count - 1)
        layout = self.layout(width)
        self.pages.want(rows, list(layout))
        heading = [self._header(layout, theme), self._rule(rows, layout, width, theme)]
        if count <= FRAME_LINES:
            heading = heading[first : first + heading_count]
        return [
            *heading,
            *(self._row(row, layout, theme) for row in rows),
            self._status(rows, layout, width, theme),
        ]

    # Columns

    def scroll_columns(self, step: int, width: int) -> None:
        """Move by one column, or within a widened column that does not fit the view."""
        if step > 0 and self._has_text_to_the_right(width):
            self._text_offset += width // 4
        elif step < 0 and self._text_offset:
            self._text_offset = max(0, self._text_offset - width // 4)
        elif step < 0 or self._has_columns_to_the_right(self.layout(width)):
            self.go_to_column(self._first_scrolling_column(width) + step)

    def go_to_column(self, number: int) -> None:
        self.first_column = number
        self._text_offset = 0

    def toggle_wide(self) -> None:
        self.is_wide = not self.is_wide
        self._text_offset = 0

    def can_scroll_left(self, width: int) -> bool:
        if self._text_offset:
            return True
        return self._first_scrolling_column(width) > len(self._pinned(width))

    def _has_columns_to_the_right(self, layout: Layout) -> bool:
        return max(layout, default=0) < self.pages.column_count - 1

    def _has_text_to_the_right(self, width: int) -> bool:
        number = self._first_scrolling_column(width)
        column = self._column(number)
        if not self.is_wide or column.is_numeric:
            return False
        return column.text_width - self._text_offset > self.layout(width).get(number, width)

    def layout(self, width: int) -> Layout:
        pinned = self._pinned(width)
        following = range(self._first_scrolling_column(width), self.pages.column_count)
        return pinned | self._fit(following, width - _span(pinned), self._text_width(width))

    def _pinned(self, width: int) -> Layout:
        """The index stays in view, unless it would take over half of the width."""
        index = range(self.pages.table.index_columns)
        text_width = self._text_width(width)
        pinned = {number: self._column_width(number, text_width) for number in index}
        return pinned if _span(pinned) <= width // 2 else {}

    def _first_scrolling_column(self, width: int) -> int:
        pinned = self._pinned(width)
        backwards = range(self.pages.column_count - 1, len(pinned) - 1, -1)
        last_view = self._fit(backwards, width - _span(pinned), self._text_width(width))
        return max(len(pinned), min(self.first_column, min(last_view, default=0)))

    def _text_width(self, width: int) -> int:
        """The limit for a column of text, which is lowered if that lets every column fit."""
        if self.is_wide:
            return width
        count = self.pages.column_count
        if count <= width // len(_GAP):
            for limit in _TEXT_WIDTHS_TO_TRY:
                if len(self._fit(range(count), width, limit)) == count:
                    return limit
        return _SCROLLING_TEXT_WIDTH

    def _fit(self, numbers: Iterable[int], room: int, text_width: int) -> Layout:
        """Take columns while they fit whole. The first is taken even if it must be cut."""
        layout: Layout = {}
        for number in numbers:
            column_width = self._column_width(number, text_width)
            if layout and column_width > room:
                break
            layout[number] = max(1, min(column_width, room))
            room -= column_width + len(_GAP)
        return layout

    def _column_width(self, number: int, text_width: int) -> int:
        column = self._column(number)
        name_width = min(cell_len(column.name), text_width)
        if column.is_numeric:  # A number that is cut would read as another number.
            return max(1, name_width, column.whole_width + column.fraction_width)
        return max(1, name_width, min(column.text_width, text_width))

    def _column(self, number: int) -> Column:
        return self.pages.columns.get(number, _UNREAD_COLUMN)

    # Lines

    def _header(self, layout: Layout, theme: ThemeStyles) -> Text:
        names = []
        for number, width in layout.items():
            column = self._column(number)
            indent = " " * (width - cell_len(column.name)) if column.is_numeric else ""
            names.append(fit_width(Text(indent + column.name), width))
        return Text.assemble(Text(_GAP).join(names), style=theme.strong)

    def _rule(self, rows: range, layout: Layout, width: int, theme: ThemeStyles) -> Text:
        if notice := self._notice(rows, layout):
            return Text(one_line(notice, width), theme.warning)
        return Text(_GAP.join("─" * column_width for column_width in layout.values()), theme.faint)

    def _notice(self, rows: range, layout: Layout) -> str:
        """Say why cells cannot be shown, or may not be those that the box showed."""
        pages = self.pages
        if pages.is_gone and pages.row_count < pages.total_rows:
            return f"Run the box again to see past {pages.row_count} rows."
        if pages.is_gone and pages.column_count < pages.total_columns:
            return "Run the box again to see every column."
        fetched = [(row, n) for row in rows for n in layout if not pages.is_saved(row, n)]
        for cell in fetched:
            if error := pages.errors.get(pages.page_of(*cell)):
                return f"Reading these cells raised {error}."
            if pages.is_busy and pages.cell(*cell) is None:
                return "Waiting for the kernel, which is busy…"
        if fetched and pages.table.is_shared:
            return "These cells show the value as it is now."
        return ""

    def _row(self, row: int, layout: Layout, theme: ThemeStyles) -> Text:
        cells = []
        for number, width in layout.items():
            column = self._column(number)
            value = self.pages.cell(row, number)
            text = "…" if value is None else value
            if column.is_numeric:  # Line up the decimal points.
                whole, point, fraction = text.partition(".")
                text = whole.rjust(width - column.fraction_width) + point + fraction
            elif self._text_offset and number == max(layout) and column.text_width > width:
                text = "…" + text[self._text_offset + 1 :]
            cell = fit_width(Text(text), width)
            if value is None or value in MISSING_VALUES:
                cell.stylize(theme.faint)
            elif number < self.pages.table.index_columns:
                cell.stylize(theme.muted)
            cells.append(cell)
        return Text(_GAP).join(cells)

    def _status(self, rows: range, layout: Layout, width: int, theme: ThemeStyles) -> Text:
        total = self.pages.total_rows
        has_hidden_rows = len(rows) < total
        position = format_count(total, "row")
        if rows and has_hidden_rows:
            position = f"rows {rows.start + 1:,}–{rows.stop:,} of {total:,}"
        hidden_columns = self._hidden_columns(layout, width)
        if rows and cell_len(f"{position} · {hidden_columns}") > width:
            position = f"{len(rows)} of {total:,} rows" if has_hidden_rows else position

        status = Text(position, theme.muted)
        if hidden_columns:
            status.append(" · ").append(hidden_columns, theme.lens)
        if self.pages.description:
            status.append(f" · {one_line(self.pages.description, width)}")
        hint_fits = status.cell_len + cell_len(f" · {self.hint}") <= width
        if self.hint and hint_fits and (has_hidden_rows or hidden_columns):
            status.append(f" · {self.hint}")
        status.truncate(width, overflow="ellipsis")
        return status

    def _hidden_columns(self, layout: Layout, width: int) -> str:
        count = self.pages.total_columns - len(layout)
        if count <= 0:
            return ""
        label = f"+{format_count(count, 'column')}"
        if not self.has_focus:
            return label
        left = "← " if self.can_scroll_left(width) else ""
        right = " →" if self._has_columns_to_the_right(layout) else ""
        return left + label + right


def _span(layout: Layout) -> int:
    """The width of some columns, with the gap after each."""
    return sum(layout.values()) + len(_GAP) * len(layout)
