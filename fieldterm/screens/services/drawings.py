"""The app's cache of drawn diagrams and formulas, which is filled in the background."""

import asyncio
from collections.abc import Awaitable, Callable

from textual.cache import LRUCache

from fieldterm.diagrams.drawer import Drawer
from fieldterm.diagrams.model import Drawing, Source

_MAX_CACHED = 10_000
_NOTIFY_SECONDS = 0.1


class Drawings:
    def __init__(self, start: Callable[[Callable[[], Awaitable[None]]], object]) -> None:
        """`start` runs a function in the background."""
        self._start = start
        self._drawer = Drawer()
        self._cache: LRUCache[Source, Drawing] = LRUCache(_MAX_CACHED)
        self._waiting: dict[Source, set[Callable[[], None]]] = {}
        self._is_drawing = False

    def get(self, source: Source, on_drawn: Callable[[], None]) -> Drawing | None:
        """Return the drawing, or else None, and call `on_drawn` when it is there."""
        if drawing := self._cache.get(source):
            return drawing
        # The last to be asked for is drawn first, since the others may have left the screen.
        self._waiting[source] = self._waiting.pop(source, set()) | {on_drawn}
        if not self._is_drawing:
            self._is_drawing = True
            self._start(self._draw_waiting)
        return None

    async def _draw_waiting(self) -> None:
        """Draw until nothing waits. Widgets are told in batches, since each lays out again."""
        clock = asyncio.get_running_loop().time
        try:
            while self._waiting:
                callbacks: set[Callable[[], None]] = set()
                batch_end = clock() + _NOTIFY_SECONDS
                while self._waiting and clock() < batch_end:
                    source = next(reversed(self._waiting))
                    self._cache[source] = await self._drawer.draw(source)
                    callbacks |= self._waiting.pop(source, set())
                for callback in callbacks:
                    callback()
        finally:
            self._is_drawing = False

    async def close(self) -> None:
        self._waiting.clear()
        await self._drawer.close()
