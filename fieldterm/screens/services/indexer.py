"""Runs the indexer as a child process, and keeps track of its progress."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from subprocess import Popen

import msgspec

from fieldterm.chatlog.indexing import Progress
from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.indexing.watcher_process import start_watcher
from fieldterm.logs import logger
from fieldterm.processes import MAX_LINE_BYTES, signal_group


class Indexer:
    def __init__(self, archive_folder: Path, on_event: Callable[[IndexEvent], None]) -> None:
        self._archive_folder = archive_folder
        self._on_event = on_event
        self._process: Popen[bytes] | None = None
        self._input: asyncio.WriteTransport | None = None
        self._is_adopted = False
        self._followed_paths: list[str] = []
        self.progress: Progress | None = None
        """None while no files are being indexed."""
        self.is_up_to_date = False
        self.is_stopped = False
        self.skipped_count = 0

    def adopt(self, process: "Popen[bytes]") -> None:
        """Have the next `run` use a watcher that has already been started with its paths."""
        self._process = process
        self._is_adopted = True

    async def run(self, paths: list[str]) -> None:
        """Index and watch the sources until the process fails or this task is cancelled."""
        self.progress = None
        self.is_up_to_date = False
        self.is_stopped = False
        if not (self._process and self._is_adopted):
            self._process = start_watcher(self._archive_folder, paths)
        self._is_adopted = False
        process = self._process
        loop = asyncio.get_running_loop()
        lines = asyncio.StreamReader(MAX_LINE_BYTES)
        event = IndexEvent()
        pipes = ExitStack()
        try:
            reader = asyncio.StreamReaderProtocol(lines)
            output, _ = await loop.connect_read_pipe(lambda: reader, process.stdout)
            pipes.callback(output.close)
            self._input, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
            pipes.callback(self._input.close)
            self.follow(self._followed_paths)
            async for line in lines:
                event = msgspec.json.decode(line, type=IndexEvent)
                self._handle_event(event)
            if not event.error:
                logger().error("The indexer process ended without reporting an error")
                self._handle_event(IndexEvent(error="The indexer stopped unexpectedly."))
        finally:
            pipes.close()
            await _kill(process)

    def mark_stopped(self) -> None:
        """Record that `run` has been cancelled."""
        self.is_stopped = True
        self.progress = None

    async def close(self) -> None:
        if process := self._process:
            await _kill(process)

    def follow(self, paths: list[str]) -> None:
        """Ask the indexer to check these files for changes several times a second."""
        self._followed_paths = paths
        if self._input and not self._input.is_closing():
            self._input.write(msgspec.json.encode(paths) + b"\n")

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


async def _kill(process: "Popen[bytes]") -> None:
    """Kill a watcher, and the processes that it started."""
    if process.returncode is None:
        signal_group(process.pid, signal.SIGKILL)
        await asyncio.to_thread(process.wait)
