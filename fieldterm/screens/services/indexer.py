"""The app's end of the indexing process."""

import asyncio
from collections.abc import Callable
from pathlib import Path

import msgspec

from fieldterm.chatlog.indexing import Progress
from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.screens.services import children


class Indexer:
    def __init__(self, folder: Path, on_notice: Callable[[IndexEvent], None]) -> None:
        self._folder, self._on_notice = folder, on_notice
        self._process: asyncio.subprocess.Process | None = None
        self._followed: list[str] = []
        self.progress: Progress | None = None
        self.caught_up = False
        self.stopped = False
        self.skipped = 0

    async def run(self, paths: list[str]) -> None:
        """Until it fails or this is cancelled. Whatever it had stored is kept."""
        self.progress, self.caught_up, self.stopped = None, False, False
        process = self._process = await children.start(
            "fieldterm.chatlog.indexing.watcher", str(self._folder), *paths
        )
        assert process.stdout
        last = IndexEvent()
        try:
            self.follow(self._followed)
            async for line in process.stdout:
                self._hear(last := msgspec.json.decode(line, type=IndexEvent))
            if not last.error:
                self._hear(IndexEvent(error="The indexer stopped unexpectedly."))
        finally:
            children.kill(process)

    async def end(self) -> None:
        if process := self._process:
            children.kill(process)
            await process.wait()

    def follow(self, paths: list[str]) -> None:
        """Have these files looked at several times a second."""
        self._followed = paths
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(msgspec.json.encode(paths) + b"\n")

    def _hear(self, notice: IndexEvent) -> None:
        self.progress = None if notice.idle or notice.error else notice.progress or self.progress
        self.caught_up = notice.idle or (self.caught_up and not notice.progress)
        self.stopped = bool(notice.error)
        self.skipped = self.skipped if notice.skipped is None else notice.skipped
        self._on_notice(notice)
