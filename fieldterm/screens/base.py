"""What our screens have in common."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, TypeVar

from textual.screen import Screen
from textual.widget import Widget

from fieldterm.screens.widgets.bars import Bar

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp

Result = TypeVar("Result")
WIDE_FROM = 110
"""Below this many columns, panes become tabs."""


class BaseScreen(Screen[Result]):
    app: "FieldtermApp"
    ABOUT = ""
    """Opens this screen's help."""
    hints: Mapping[str, str] = {}
    """This screen's own words in the footer, by the key's id."""

    @property
    def is_narrow(self) -> bool:
        return self.app.size.width < WIDE_FROM

    def attempt(self, work: Callable[[], Awaitable[object]], group: str = "") -> None:
        self.app.attempt(self, work, group)

    def set_shown(self, widget: Widget, shown: bool) -> None:
        """Setting `display`, even to what it is, sends the whole screen again."""
        if widget.display != shown:
            widget.display = shown

    def redraw_bars(self) -> None:
        for bar in self.query(Bar):
            bar.redraw()
