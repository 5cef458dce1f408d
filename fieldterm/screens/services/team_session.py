"""The app's connection to the team's archive. No call on it can hold up a key or the exit."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar

from fieldterm.chatlog.store import StoreError
from fieldterm.chatlog.store.preloading import PreloadingArchive
from fieldterm.chatlog.team.connection import open_team_archive
from fieldterm.errors import FieldtermError

if TYPE_CHECKING:
    from fieldterm.lenses.library import Library

Result = TypeVar("Result")
_Call = tuple[Future[Any], Callable[[], Any]]

SLOW_SECONDS = 1.5
_THREAD_COUNT = 3


class TeamSession:
    """Lasts from one switch to the team's archive until the switch back.

    Its calls run in daemon threads. A `ThreadPoolExecutor` would not do, because Python waits for
    its threads at exit, and a thread may be waiting for a server or for its address.
    """

    def __init__(self, folder: Path, on_slow_change: Callable[[], None]) -> None:
        """`on_slow_change` is called whenever `is_slow` may have changed."""
        self.archive: PreloadingArchive | None = None
        """None until `connect` has succeeded."""
        self._folder = folder
        self._on_slow_change = on_slow_change
        self._queue: SimpleQueue[_Call | None] = SimpleQueue()
        self._awaited: set[asyncio.Future[Any]] = set()
        self._slow_calls: set[asyncio.Future[Any]] = set()
        self._is_shown = asyncio.Event()
        self._is_shown.set()
        self._opened: PreloadingArchive | None = None
        for _ in range(_THREAD_COUNT):
            threading.Thread(target=self._serve, name="team", daemon=True).start()

    @cached_property
    def library(self) -> "Library":
        from fieldterm.lenses.library import Library

        assert self.archive is not None
        return Library(self.archive)

    @property
    def is_slow(self) -> bool:
        """Whether something has waited for more than `SLOW_SECONDS`, and still does."""
        return bool(self._slow_calls)

    async def connect(self) -> None:
        await self.run(self._open)
        self.archive = self._opened

    async def run(self, work: Callable[[], Result]) -> Result:
        """Call `work` in one of the session's threads. A `StoreError` becomes a plain message."""
        call: Future[Result] = Future()
        self._queue.put((call, work))
        result = asyncio.wrap_future(call)
        self._awaited.add(result)
        timer = asyncio.get_running_loop().call_later(SLOW_SECONDS, self._mark_slow, result)
        try:
            value = await result
        except StoreError as error:
            # Even damage must not end the app, as it does in the person's own archive.
            failure = self._opened.store.handle_failure(error) if self._opened else error
            raise FieldtermError(str(failure)) from error
        finally:
            timer.cancel()
            self._awaited.discard(result)
            if result in self._slow_calls:
                self._slow_calls.discard(result)
                self._on_slow_change()
        await self._is_shown.wait()
        return value

    def set_shown(self, is_shown: bool) -> None:
        """While the workspace covers the team's screens, their workers are given no results.

        They would otherwise go on to mix two archives, or open a screen above the workspace.
        """
        if is_shown:
            self._is_shown.set()
        else:
            self._is_shown.clear()

    def close(self) -> None:
        """Cancel everything that awaits a call, and return without waiting for the server."""
        for result in self._awaited:
            result.cancel()
        for _ in range(_THREAD_COUNT):
            self._queue.put(None)
        if self._opened:
            threading.Thread(target=self._opened.close, name="team", daemon=True).start()

    def _open(self) -> None:
        archive = open_team_archive(self._folder)
        self._opened = PreloadingArchive(archive.folder, archive.store)
        self._opened.chats(limit=1)  # Only a query shows whether the server can be used.

    def _mark_slow(self, result: asyncio.Future[Any]) -> None:
        self._slow_calls.add(result)
        self._on_slow_change()

    def _serve(self) -> None:
        for call, work in iter(self._queue.get, None):
            if call.set_running_or_notify_cancel():
                try:
                    call.set_result(work())
                except BaseException as error:
                    call.set_exception(error)
