"""The lock that lets one run or tool call use the kernel at a time, and knows who waits for it."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar

REQUESTER: ContextVar[str] = ContextVar("requester", default="")
"""On whose behalf the current task, and any task that it starts, uses the kernel."""


class KernelLock:
    def __init__(self, on_wait: Callable[[], None]) -> None:
        """`on_wait` is called when a named requester begins or ends a wait."""
        self.waiting: list[str] = []
        self._lock = asyncio.Lock()
        self._on_wait = on_wait

    def locked(self) -> bool:
        return self._lock.locked()

    async def __aenter__(self) -> None:
        requester = REQUESTER.get()
        if not (requester and self.locked()):
            await self._lock.acquire()
            return
        self.waiting.append(requester)
        self._on_wait()
        try:
            await self._lock.acquire()
        finally:
            self.waiting.remove(requester)
            self._on_wait()

    async def __aexit__(self, *exception: object) -> None:
        self._lock.release()
