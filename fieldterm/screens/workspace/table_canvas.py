"""The part of the output pane that handles the keys for tables, and fetches their pages."""

from typing import ClassVar

from textual.binding import BindingType

from fieldterm.engine.protocol import Entry, ReadTable, TablePage
from fieldterm.errors import FieldtermError
from fieldterm.screens.dialogs import prompt_until_accepted
from fieldterm.screens.keys import key
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.workspace.table_view import TableView

_TABLE_ACTIONS = {"scroll_columns_right", "first_column", "last_column", "widen", "go_to_row"}


class TableCanvas(CursorCanvas):
    """A subclass draws the tables that `table_of` returns, and then calls `show_tables`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("right,l", "table.scroll_columns_right", "Scroll the table right"),
        key("left,h", "table.scroll_columns_left", "Scroll the table left"),
        key("0", "table.first_column", "Go to the table's first column"),
        key("dollar_sign", "table.last_column", "Go to the table's last column"),
        key("number_sign", "table.go_to_row", "Go to a row of the table, by its number"),
        key("plus", "table.widen", "Widen the table's columns of text, or narrow them again"),
    ]

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.tables_in_view: list[TableView] = []
        self.unfocused_hint = ""
        """What a table that hides something says while the keys go to another pane."""
        self._tables: dict[int, TableView] = {}
        self._page_refresher = Refresher(self, self._fetch_page)

    @property
    def text_width(self) -> int:
        """The number of columns that a table may fill."""
        raise NotImplementedError

    def move_to_table_row(self, table: TableView, table_row: int) -> None:
        raise NotImplementedError

    def table_of(self, entry: Entry) -> TableView | None:
        if entry.table is None:
            return None
        old = self._tables.get(entry.number)
        if old is not None and old.pages.table is entry.table:
            return old
        table = self._tables[entry.number] = TableView(entry.table, can_fetch=True)
        if old is not None:  # The box has replaced the table on its channel.
            table.first_column, table.is_wide = old.first_column, old.is_wide
        return table

    def keep_tables(self, entries: list[Entry]) -> None:
        """Forget the tables of all other entries."""
        numbers = {entry.number for entry in entries}
        self._tables = {number: view for number, view in self._tables.items() if number in numbers}

    def show_tables(self, tables: list[TableView]) -> None:
        self.tables_in_view = tables
        if any(table.pages.wanted for table in tables):
            self._page_refresher.request()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "scroll_columns_left":  # At the first column, the key leaves the pane.
            return any(table.can_scroll_left(self.text_width) for table in self.tables_in_view)
        if action in _TABLE_ACTIONS:
            return bool(self.tables_in_view)
        return super().check_action(action, parameters)

    def action_scroll_columns_right(self) -> None:
        self._scroll_columns(1)

    def action_scroll_columns_left(self) -> None:
        self._scroll_columns(-1)

    def action_first_column(self) -> None:
        for table in self.tables_in_view:
            table.go_to_column(0)
        self.redraw()

    def action_last_column(self) -> None:
        for table in self.tables_in_view:
            table.go_to_column(table.pages.column_count)
        self.redraw()

    def action_widen(self) -> None:
        for table in self.tables_in_view:
            table.toggle_wide()
        self.redraw()

    def action_go_to_row(self) -> None:
        table = max(self.tables_in_view, key=len)

        async def go(typed: str) -> None:
            digits = typed.strip().replace(",", "")
            count = table.pages.row_count
            if not (digits.isdecimal() and len(digits) < 20 and 1 <= int(digits) <= count):
                raise FieldtermError(f"Give a number from 1 to {count:,}.")
            self.move_to_table_row(table, int(digits) - 1)

        placeholder = f"1 to {table.pages.row_count:,}"
        self.app.start_worker(
            self, lambda: prompt_until_accepted(self.app, "Go to row", go, placeholder)
        )

    def on_mouse_scroll_right(self) -> None:
        self._scroll_columns(1)

    def on_mouse_scroll_left(self) -> None:
        self._scroll_columns(-1)

    def _scroll_columns(self, step: int) -> None:
        for table in self.tables_in_view:
            table.scroll_columns(step, self.text_width)
        self.redraw()

    async def _fetch_page(self) -> None:
        """Fetch one page. The redraw then asks for the next, if the view still needs one."""
        for table in self.tables_in_view:
            if table.pages.wanted:
                await table.pages.fetch_next(self._read_page)
                self.redraw()
                return

    async def _read_page(self, request: ReadTable) -> TablePage:
        engine = self.app.services.engine
        if not engine.is_connected:  # A new engine would not have the table either.
            return TablePage(state="gone")
        try:
            return await engine.call(request)
        except FieldtermError:
            return TablePage(state="gone")
