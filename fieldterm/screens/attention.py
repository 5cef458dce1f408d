"""Tells the person that the agent needs them: by the bell, the terminal's title and a mark."""

import time
from collections.abc import Callable
from typing import NamedTuple

from fieldterm.agent.types import TurnEnd
from fieldterm.chatlog.sources.own.records import Ending
from fieldterm.engine.protocol import ChatChanged
from fieldterm.screens.base_app import BaseApp

_APPROVAL_LABEL = "agent needs approval"
_ENDING_LABELS: dict[Ending, str] = {
    "done": "agent replied",
    "asked": "agent has a question",
    "capped": "agent paused",
    "failed": "agent failed",
}
"""The other endings need nobody: the person stopped the turn, or it goes on by itself."""

_SAVE_TITLE = "\x1b[22;2t"
_RESTORE_TITLE = "\x1b[23;2t"


class Notice(NamedTuple):
    chat: str
    """The chat's key."""
    label: str
    """Fixed words, so that no chat text reaches the terminal's title."""


class Attention:
    def __init__(self, app: BaseApp, visible_chat: Callable[[], str | None]) -> None:
        self._app = app
        self._visible_chat = visible_chat
        self._started = time.time()
        self._asking: dict[str, str] = {}
        self._ended: dict[str, TurnEnd] = {}
        self._missed_label = ""
        """About a turn that ended on screen while the terminal did not have the focus."""
        self._title_label = ""

    @property
    def notice(self) -> Notice | None:
        """The most urgent notice about a chat that is not on screen."""
        notices = self._notices()
        return next((notice for notice in notices if notice.chat != self._visible_chat()), None)

    def update(self, event: ChatChanged) -> None:
        app = self._app
        old_notices = self._notices()
        should_ring = False
        for chat, title in event.asking.items():
            if chat not in self._asking:
                should_ring = True
                if chat != self._visible_chat():
                    app.show_message(f"The agent needs your approval, in the chat of {title}.")
        for chat, end in event.ended.items():
            if end.ending in _ENDING_LABELS and self._is_news(chat, end):
                should_ring = True
                self._missed_label = _ENDING_LABELS[end.ending]
        self._asking = event.asking
        self._ended = event.ended

        if should_ring and app.services.settings.bell:
            app.bell()
        self.update_title()
        if self._notices() != old_notices:
            for screen in app.screen_stack:
                screen.refresh_bindings()  # This redraws the footer, which has the mark.

    def clear(self) -> None:
        """Drop every notice, and give the terminal its title back."""
        self._missed_label = ""
        self.update(ChatChanged([]))

    def update_title(self) -> None:
        if self._app.app_focus:
            self._missed_label = ""
        if self._asking:
            label = _APPROVAL_LABEL
        elif notice := self.notice:
            label = notice.label
        else:
            label = self._missed_label
        if label == self._title_label:
            return
        if not self._title_label:
            self._app.write_to_terminal(_SAVE_TITLE)
        if label:
            self._app.write_to_terminal(_set_title(f"● {label} - fieldterm"))
        else:  # A terminal that cannot restore its title keeps the plain one.
            self._app.write_to_terminal(_set_title("fieldterm") + _RESTORE_TITLE)
        self._title_label = label

    def _is_news(self, chat: str, end: TurnEnd) -> bool:
        known = self._ended.get(chat)
        if known and known.time == end.time:
            return False
        return not end.is_read or end.time > self._started

    def _notices(self) -> list[Notice]:
        notices = [Notice(chat, _APPROVAL_LABEL) for chat in self._asking]
        for chat, end in self._ended.items():
            if not end.is_read and end.ending in _ENDING_LABELS:
                notices.append(Notice(chat, _ENDING_LABELS[end.ending]))
        return notices


def _set_title(title: str) -> str:
    return f"\x1b]2;{title}\x1b\\"
