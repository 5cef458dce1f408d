"""The base class of every screen and dialog."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

from textual.binding import Binding
from textual.screen import Screen
from textual.widget import Widget

from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.saved_state.model import AppState, Location
from fieldterm.screens.services.container import Services
from fieldterm.screens.widgets.bars import Bar

Result = TypeVar("Result")

MIN_WIDE_COLUMNS = 110
"""In a terminal with fewer columns, panes are shown one at a time, as tabs."""


class BaseScreen(Screen[Result]):
    app: BaseApp

    ABOUT = ""
    """The first paragraph of this screen's help. A screen without one has no help or palette."""
    IN_WORKSPACE = False
    """Whether the screen belongs to the workspace rather than to the archive."""
    is_restoring = False
    """Whether the screen is still putting the focus back where it was in the app's last run."""
    key_hints: Mapping[str, str] = {}
    """Labels that replace the usual ones in the footer, by key id. An empty label hides the key."""

    @property
    def services(self) -> Services:
        return self.app.services

    @property
    def is_narrow(self) -> bool:
        return self.app.size.width < MIN_WIDE_COLUMNS

    @property
    def can_reload(self) -> bool:
        """With a team, a covered screen would load the archive of the screen that covers it."""
        return self.is_current or self.services.team is None

    def current_project(self) -> str:
        """The name of the project that the screen is about, or an empty string."""
        return ""

    def location(self) -> Location | None:
        """What `reopening.py` needs to open this screen again, if it should."""
        return None

    def remember(self, state: AppState) -> None:
        """Put what the user has not yet sent or saved into `state`. Subclasses may override it."""

    def dictation_changed(self) -> None:
        """Called when `app.is_dictating` changes. Subclasses may override it."""

    def handle_talk_key(self) -> bool:
        """Return True if the screen has a use of its own for this press of the talk key."""
        return False

    def converse(self) -> None:
        """Start or end a conversation by voice. Screens that can hold one override this."""
        self.app.show_message("A conversation starts in the archive's list, the boxes or a chat.")

    def key_hint_for(self, binding: Binding) -> str:
        """Return the label that the footer shows beside a key."""
        if binding.id == "app.switch_room" and self.app.navigator.is_in_workspace:
            return "archive"
        return self.key_hints.get(binding.id or "", binding.description)

    def start_worker(self, work: Callable[[], Awaitable[object]], group: str = "") -> None:
        """Run `work` in a worker that is cancelled when this screen closes."""
        self.app.start_worker(self, work, group)

    def set_displayed(self, widget: Widget, displayed: bool) -> None:
        """Show or hide a widget. Assigning `display` repaints the screen even if it is the same."""
        if widget.display != displayed:
            widget.display = displayed

    def redraw_bars(self) -> None:
        for bar in self.query(Bar):
            bar.redraw()

    def action_back(self) -> None:
        if self.is_active:  # Two quick keys must not close the screen below as well.
            self.dismiss()
