"""Telling an answer to a question from keys that were meant for what was on screen before."""

import math
import time
from collections.abc import Callable

from textual.timer import Timer
from textual.widget import Widget

from fieldterm.agent import decisions

_TOO_SOON = "The question had only just appeared, so nothing was approved. Answer it again."


class TypeaheadGuard:
    """A yes counts only if it was begun after the question had been in view for a moment."""

    def __init__(self, owner: Widget, on_ready: Callable[[], None] = lambda: None) -> None:
        self._owner, self._on_ready = owner, on_ready
        self._timer: Timer | None = None
        self._shown_at = self._ready_at = math.inf
        self._draft_began: float | None = None
        self._was_warned = False

    @property
    def is_ready(self) -> bool:
        return time.monotonic() >= self._ready_at

    @property
    def draft_predates_question(self) -> bool:
        return self._draft_began is not None and self._draft_began <= self._shown_at

    def question_shown(self) -> None:
        self._shown_at, self._was_warned = time.monotonic(), False
        self.restart()

    def note_draft(self, has_draft: bool) -> None:
        """A draft is text in the field, or speech that is on its way there."""
        if not has_draft:
            self._draft_began, self._was_warned = None, False
        elif self._draft_began is None:
            self._draft_began = time.monotonic()

    def accepts_yes(self) -> bool:
        """Tells the person if not. The same draft can then be confirmed by a later key."""
        is_early_draft = self._draft_began is not None and self._draft_began < self._ready_at
        if self.is_ready and (self._was_warned or not is_early_draft):
            return True
        self._was_warned = True
        self._owner.app.clear_notifications()  # A held key would pile them up.
        self._owner.notify(_TOO_SOON)
        self.restart()  # So that a held key never gets through.
        return False

    def restart(self) -> None:
        self._ready_at = time.monotonic() + decisions.READING_SECONDS
        if self._timer:
            self._timer.stop()
        self._timer = self._owner.set_timer(decisions.READING_SECONDS + 0.02, self._on_ready)
