"""Merges the engine's change events, so that a slow connection redraws a stream less often."""

import asyncio

from fieldterm.engine.protocol import ChatChanged, Event, OutputChanged, StudiesChanged
from fieldterm.screens.services.engine import EventHandler

INTERVAL_SECONDS = 0.5


class EventBatcher:
    """Passes on at most one change event of each type in each interval.

    The first one after a quiet interval is passed on at once, and so is every other kind of event.
    """

    def __init__(self, on_event: EventHandler) -> None:
        self._on_event = on_event
        self._pending: dict[type, Event] = {}
        self._timer: asyncio.TimerHandle | None = None

    def add(self, event: Event | None) -> None:
        if not isinstance(event, OutputChanged | ChatChanged | StudiesChanged):
            self._on_event(event)
            return
        earlier = self._pending.get(type(event))
        if isinstance(event, OutputChanged) and isinstance(earlier, OutputChanged):
            event.boxes = sorted({*event.boxes, *earlier.boxes})
        elif isinstance(event, ChatChanged) and isinstance(earlier, ChatChanged):
            event.chats = sorted({*event.chats, *earlier.chats})
        self._pending[type(event)] = event
        if self._timer is None:
            self._flush()

    def _flush(self) -> None:
        events = list(self._pending.values())
        self._pending.clear()
        self._timer = None
        if events:
            self._timer = asyncio.get_running_loop().call_later(INTERVAL_SECONDS, self._flush)
        for event in events:
            self._on_event(event)
