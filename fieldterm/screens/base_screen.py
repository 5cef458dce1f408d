"""What our screens have in common."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, TypeVar

from textual.binding import Binding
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
    IN_WORKSPACE = False
    """It shows the document, so that the key which switches rooms leads to the archive."""
    hints: Mapping[str, str] = {}
    """This screen's own words in the footer, by the key's id. Empty words hide the key."""

    @property
    def is_narrow(self) -> bool:
        return self.app.size.width < WIDE_FROM

    @property
    def is_dictating(self) -> bool:
        """Speech is being recorded or transcribed."""
        return "dictating" in vars(self.app) and bool(self.app.dictating.talk.waiting)

    def dictation_changed(self) -> None:
        """Called when `is_dictating` has changed."""

    def hint_for(self, binding: Binding) -> str:
        if binding.id == "app.switch_room" and self.app.rooms.is_in_workspace:
            return "archive"
        return self.hints.get(binding.id or "", binding.description)

    def attempt(self, work: Callable[[], Awaitable[object]], group: str = "") -> None:
        self.app.attempt(self, work, group)

    def set_shown(self, widget: Widget, shown: bool) -> None:
        """Setting `display`, even to what it is, sends the whole screen again."""
        if widget.display != shown:
            widget.display = shown

    def redraw_bars(self) -> None:
        for bar in self.query(Bar):
            bar.redraw()

    def action_back(self) -> None:
        if self.is_active:  # Two quick keys must not close the screen below as well.
            self.dismiss()
