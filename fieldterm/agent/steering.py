"""Tells a long call that a message is waiting for the model, so that the call can return early."""

import asyncio
from collections.abc import Callable
from typing import Any


class Steering:
    """`has_queued` says whether a message waits that the current round was not given."""

    def __init__(self, has_queued: Callable[[], bool] = lambda: False) -> None:
        self._has_queued = has_queued
        self._arrived = asyncio.Event()

    def notify(self) -> None:
        """Call this when a message, mail or a child's result is queued for the next round."""
        self._arrived.set()

    def begin_round(self) -> None:
        """Call this once the round has been given its messages."""
        if not self._has_queued():
            self._arrived.clear()

    async def interrupts(self, work: asyncio.Future[Any], grace_seconds: float = 0) -> bool:
        """Wait for the work to end or a message to arrive. Return whether the work still runs.

        Work that ends within the grace is never interrupted. Nothing here cancels the work.
        """
        await asyncio.wait([work], timeout=grace_seconds)
        if work.done():
            return False
        arrival = asyncio.create_task(self._arrived.wait())
        try:
            await asyncio.wait([work, arrival], return_when=asyncio.FIRST_COMPLETED)
        finally:
            arrival.cancel()
        return not work.done()
