"""Runs the indexer as a child process, and keeps track of its progress."""

import asyncio
from collections.abc import Callable
from pathlib import Path

import msgspec

from fieldterm.chatlog.indexing import Progress
from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.logs import logger
from fieldterm.processes import kill_process, module_command, start_process


class Indexer:
    def __init__(self, archive_folder: Path, on_event: Callable[[IndexEvent], None]) -> None:
        self._archive_folder = archive_folder
        self._on_event = on_event
        self._process: asyncio.subprocess.Process | None = None
        self._followed_paths: list[str] = []
        self.progress: Progress | None = None
        """None while no files are being indexed."""
        self.is_up_to_date = False
        self.is_stopped = False
        self.skipped_count = 0

    async def run(self, paths: list[str]) -> None:
        """Index and watch the sources until the process fails or this task is cancelled."""
        self.progress = None
        self.is_up_to_date = False
        self.is_stopped = False
        command = module_command(
            "fieldterm.chatlog.indexing.watcher", str(self._archive_folder), *paths
        )
        process = self._process = await start_process(command)
        assert process.stdout
        event = IndexEvent()
        try:
            self.follow(self._followed_paths)
            async for line in process.stdout:
                event = msgspec.json.decode(line, type=IndexEvent)
                self._handle_event(event)
            if not event.error:
                logger().error("The indexer process ended without reporting an error")
                self._handle_event(IndexEvent(error="The indexer stopped unexpectedly."))
        finally:
            kill_process(process)

    def mark_stopped(self) -> None:
        """Record that `run` has been cancelled."""
        self.is_stopped = True
        self.progress = None

    async def close(self) -> None:
        if process := self._process:
            kill_process(process)
            await process.wait()

    def follow(self, paths: list[str]) -> None:
        """Ask the indexer to check these files for changes several times a second."""
        self._followed_paths = paths
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(msgspec.json.encode(paths) + b"\n")

    def _handle_event(self, event: IndexEvent) -> None:
        if event.idle or event.error:
            self.progress = None
        elif event.progress:
            self.progress = event.progress

        if event.idle:
            self.is_up_to_date = True
        elif event.progress:
            self.is_up_to_date = False

        self.is_stopped = bool(event.error)
        if event.skipped is not None:
            self.skipped_count = event.skipped
        self._on_event(event)
