"""Stops keys that were typed before a question appeared from answering it with a yes."""

import math
import time
from collections.abc import Callable

from textual.timer import Timer
from textual.widget import Widget

from fieldterm.agent import decisions

_TOO_SOON = "The question had only just appeared, so nothing was approved. Answer it again."


class TypeaheadGuard:
    """Accepts a yes only if the user began it after having had time to read the question.

    A draft is text in the input field, or speech that is about to be put there.
    """

    def __init__(self, owner: Widget, on_ready: Callable[[], None] = lambda: None) -> None:
        """`on_ready` is called when the reading time is over."""
        self._owner = owner
        self._on_ready = on_ready
        self._timer: Timer | None = None
        self._shown_at = math.inf
        self._ready_at = math.inf
        self._draft_began_at: float | None = None
        self._has_warned = False

    @property
    def is_ready(self) -> bool:
        """Whether the reading time is over."""
        return time.monotonic() >= self._ready_at

    @property
    def draft_predates_question(self) -> bool:
        return self._draft_began_at is not None and self._draft_began_at <= self._shown_at

    def question_shown(self) -> None:
        """Record that a question has just appeared."""
        self._shown_at = time.monotonic()
        self._has_warned = False
        self.restart()

    def track_draft(self, has_draft: bool) -> None:
        """Record whether there is a draft now, and so when it began."""
        if not has_draft:
            self._draft_began_at = None
            self._has_warned = False
        elif self._draft_began_at is None:
            self._draft_began_at = time.monotonic()

    def accepts_yes(self) -> bool:
        """Return whether a yes counts now. If not, warn the user, who can then confirm it."""
        is_early_draft = self._draft_began_at is not None and self._draft_began_at < self._ready_at
        if self.is_ready and (self._has_warned or not is_early_draft):
            return True
        self._has_warned = True
        self._owner.app.clear_notifications()  # A held key would pile them up.
        self._owner.notify(_TOO_SOON)
        self.restart()  # So that a held key never gets through.
        return False

    def restart(self) -> None:
        """Start the reading time again."""
        self._ready_at = time.monotonic() + decisions.READING_SECONDS
        if self._timer:
            self._timer.stop()
        self._timer = self._owner.set_timer(decisions.READING_SECONDS + 0.02, self._on_ready)
