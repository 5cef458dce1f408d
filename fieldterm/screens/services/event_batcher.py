"""Passing on the engine's nudges less often, so that a slow link draws a stream in few steps."""

import asyncio
from collections.abc import Callable

from fieldterm.engine import protocol as p

SECONDS = 0.5
Hear = Callable[[p.Event | None], None]


class Batcher:
    """The first nudge after a quiet spell goes through at once."""

    def __init__(self, hear: Hear) -> None:
        self._hear = hear
        self._held: dict[type, p.Event] = {}
        self._timer: asyncio.TimerHandle | None = None

    def __call__(self, event: p.Event | None) -> None:
        earlier = self._held.get(type(event))
        if isinstance(event, p.OutputChanged):
            event.boxes = sorted({*event.boxes, *getattr(earlier, "boxes", ())})
        elif isinstance(event, p.ChatChanged):
            event.chats = sorted({*event.chats, *getattr(earlier, "chats", ())})
        elif not isinstance(event, p.StudiesChanged):
            self._hear(event)
            return
        self._held[type(event)] = event
        if self._timer is None:
            self._release()

    def _release(self) -> None:
        held, self._held = self._held, {}
        self._timer = (
            asyncio.get_running_loop().call_later(SECONDS, self._release) if held else None
        )
        for event in held.values():
            self._hear(event)
