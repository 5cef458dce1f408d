"""Lets a running box give up the kernel while it waits for the agent, whose tools need it."""

import asyncio
from collections.abc import Callable
from typing import Any

from fieldterm.notebook.runs.kernel_lock import KernelLock


class KernelLoan:
    """Releases a run's lock until `work` has ended, and then takes it back for that run."""

    def __init__(
        self, lock: KernelLock, work: asyncio.Task[Any], on_return: Callable[[], None]
    ) -> None:
        self._work = work
        self._task = asyncio.create_task(self._lend(lock, on_return))

    @property
    def is_open(self) -> bool:
        return not self._task.done()

    async def wait(self) -> None:
        """Wait until the run has its lock again. Cancelling this does not affect the loan."""
        await asyncio.wait([self._task])

    async def recall(self) -> None:
        if not self._work.cancelling():
            self._work.cancel()
        await self.wait()

    async def _lend(self, lock: KernelLock, on_return: Callable[[], None]) -> None:
        await lock.__aexit__()
        await asyncio.wait([self._work])
        await lock.__aenter__()
        on_return()
