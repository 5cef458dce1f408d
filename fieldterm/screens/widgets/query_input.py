"""A text field whose up and down keys move the cursor of a list."""

from typing import Any, ClassVar

from textual.binding import BindingType
from textual.widgets import Input

from fieldterm.screens.keys import key
from fieldterm.screens.widgets.row_list import RowList


class QueryInput(Input):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "typing.submit", "Open the selected result", "open"),
        key("down,ctrl+n", "typing.next", "Select the next result"),
        key("up", "typing.previous", "Select the previous result"),
        key("pagedown", "typing.page_down", "Move down a page of results"),
        key("pageup", "typing.page_up", "Move up a page of results"),
    ]

    def __init__(self, results: RowList[Any], *, id: str, placeholder: str = "") -> None:
        super().__init__(id=id, placeholder=placeholder, select_on_focus=False)
        self.cursor_blink = False  # An idle screen should send nothing to the terminal.
        self._results = results

    def on_focus(self) -> None:
        self._results.looks_focused = True
        self._results.redraw()

    def on_blur(self) -> None:
        self._results.looks_focused = False
        self._results.redraw()

    def action_next(self) -> None:
        self._results.action_down()

    def action_previous(self) -> None:
        self._results.action_up()

    def action_page_down(self) -> None:
        self._results.action_page_down()

    def action_page_up(self) -> None:
        self._results.action_page_up()
