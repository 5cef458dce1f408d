"""The one way that screens do slow work and report failure."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from textual.dom import DOMNode
from textual.notifications import SeverityLevel
from textual.worker import Worker, WorkerFailed

from fieldterm.chatlog.store.database import is_damage
from fieldterm.chatlog.text import escape_controls
from fieldterm.errors import FieldtermError, describe
from fieldterm.screens.ordered_keys import OrderedKeysApp

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_CHARS_READ_A_SECOND = 15


class WorkingApp(OrderedKeysApp[bool]):
    def __init__(self, ansi_color: bool) -> None:
        super().__init__(ansi_color=ansi_color)
        self._threads = ThreadPoolExecutor(3)
        self._failure: BaseException | None = None

    def fail(self, error: FieldtermError) -> None:
        """End the app; `run_to_end` raises the error."""
        self._failure = error
        self.exit()

    async def end_threads(self) -> None:
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)

    def run_to_end(self) -> bool:
        switch = self.run()
        if self._failure:
            raise self._failure
        return bool(switch)

    async def in_thread(
        self, work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        return await asyncio.wrap_future(self._threads.submit(work, *args, **kwargs))

    def attempt(
        self, owner: DOMNode, work: Callable[[], Awaitable[object]], group: str = ""
    ) -> Worker[None]:
        """Run work beside the UI and show its failure. New work cancels the old of its `group`."""

        async def guarded() -> None:
            try:
                await work()
            except (FieldtermError, OSError, sqlite3.Error) as error:
                if is_damage(error):
                    raise
                self.tell(describe(error), "error")

        return owner.run_worker(guarded, group=group or "default", exclusive=bool(group))

    def tell(self, message: str, severity: SeverityLevel = "information") -> None:
        """It stays for as long as it takes to read."""
        words = escape_controls(message[:600])
        seconds = max(3 if severity == "information" else 8, len(words) / _CHARS_READ_A_SECOND)
        self.notify(words, severity=severity, timeout=seconds, markup=False)

    def _handle_exception(self, error: Exception) -> None:
        """Textual would print a traceback with its local variables, which hold private chats."""
        self._failure = self._failure or (error.error if isinstance(error, WorkerFailed) else error)
        super()._handle_exception(error)
        self._exit_renderables.clear()
