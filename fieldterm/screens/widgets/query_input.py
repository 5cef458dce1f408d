"""A text field that leaves the up and down keys to the list below it."""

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

    def __init__(self, steers: RowList[Any], *, id: str, placeholder: str = "") -> None:
        super().__init__(id=id, placeholder=placeholder, select_on_focus=False)
        self.cursor_blink = False  # An idle screen sends nothing.
        self._list = steers

    def on_focus(self) -> None:
        self._steer(True)

    def on_blur(self) -> None:
        self._steer(False)

    def _steer(self, steered: bool) -> None:
        self._list.steered = steered
        self._list.redraw()

    def action_next(self) -> None:
        self._list.action_down()

    def action_previous(self) -> None:
        self._list.action_up()

    def action_page_down(self) -> None:
        self._list.action_page_down()

    def action_page_up(self) -> None:
        self._list.action_page_up()
