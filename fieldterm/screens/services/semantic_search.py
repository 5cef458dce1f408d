"""Search by meaning. Two child processes hold the embedding model, so the app never loads it."""

import asyncio
from asyncio.subprocess import Process
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import msgspec

from fieldterm.chatlog.search.workers import SearchRequest, WorkerMessage
from fieldterm.chatlog.store.records import BlockLocation
from fieldterm.errors import FieldtermError
from fieldterm.processes import kill_process, module_command, start_process

Job = Literal["embed", "answer"]
"""One process embeds the archive's text, and the other answers queries."""


class SemanticSearch:
    def __init__(self, archive_folder: Path, model: str) -> None:
        self.model = model
        self.has_model = False
        self.is_embedding = False
        self.was_interrupted = False
        """Whether the last embedding run failed or was cancelled."""
        self.percent: int | None = None
        """The progress of embedding. It is None until the process has loaded the model."""
        self._archive_folder = archive_folder
        self._processes: dict[Job, Process] = {}
        self._search_lock = asyncio.Lock()
        self._has_unread_response = False

    async def embed(self, on_progress: Callable[[], None]) -> None:
        """Embed the archive's new text. This downloads a missing model, so ask the user first."""
        self.is_embedding = True
        self.percent = None
        self.was_interrupted = False
        finished = False
        try:
            process = await self._start("embed")
            assert process.stdout
            async for line in process.stdout:
                percent = _decode(line).percent
                if percent != self.percent:
                    self.percent = percent
                    self.has_model = True
                    on_progress()
            if await process.wait() != 0:
                raise FieldtermError("Embedding stopped unexpectedly.")
            finished = True
        finally:
            self.is_embedding = False
            self.was_interrupted = not finished
            kill_process(self._processes.get("embed"))

    async def search(self, text: str) -> list[BlockLocation]:
        """Return the blocks that are nearest in meaning to `text`."""
        async with self._search_lock:
            try:
                if "answer" not in self._processes:
                    self._has_unread_response = False
                    await self._start("answer")
                process = self._processes["answer"]
                assert process.stdin
                if self._has_unread_response:  # The previous search was cancelled by more typing.
                    await self._read_response(process)
                self._has_unread_response = True
                process.stdin.write(msgspec.json.encode(SearchRequest(text)) + b"\n")
                return await self._read_response(process)
            except FieldtermError:
                await self._stop("answer")
                raise

    async def close(self) -> None:
        for job in list(self._processes):
            await self._stop(job)

    async def _read_response(self, process: Process) -> list[BlockLocation]:
        assert process.stdout
        line = await process.stdout.readline()
        if not line:
            raise FieldtermError("Search by meaning stopped unexpectedly.")
        self._has_unread_response = False
        return _decode(line).near

    async def _start(self, job: Job) -> Process:
        await self._stop(job)
        command = module_command(
            "fieldterm.chatlog.search.workers", job, str(self._archive_folder), self.model
        )
        self._processes[job] = await start_process(command)
        return self._processes[job]

    async def _stop(self, job: Job) -> None:
        if process := self._processes.pop(job, None):
            kill_process(process)
            await process.communicate()


def _decode(line: bytes) -> WorkerMessage:
    message = msgspec.json.decode(line, type=WorkerMessage)
    if message.error:
        raise FieldtermError(message.error)
    return message
