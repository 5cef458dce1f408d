"""The app's end of the two processes that hold the embedding model."""

import asyncio
from asyncio.subprocess import Process
from collections.abc import Callable
from pathlib import Path

import msgspec

from fieldterm.chatlog.search import Hit
from fieldterm.chatlog.search.workers import SearchRequest, WorkerMessage
from fieldterm.errors import FieldtermError
from fieldterm.screens.services import children


class Meaning:
    def __init__(self, folder: Path, model: str) -> None:
        self._folder, self.model = folder, model
        self._processes: dict[str, Process] = {}
        self._turn = asyncio.Lock()
        self._waiting = False
        self.has_model = False
        self.embedding = False
        self.percent: int | None = None
        """None until the embedder has its model."""
        self.stopped = False

    async def embed(self, on_progress: Callable[[], None]) -> None:
        """Until done or cancelled. It downloads the model if it must, so ask first."""
        self.embedding, self.percent, self.stopped = True, None, False
        finished = False
        try:
            process = await self._start("embed")
            assert process.stdout
            async for line in process.stdout:
                if (percent := _decode(line).percent) != self.percent:
                    self.percent, self.has_model = percent, True
                    on_progress()
            if await process.wait():
                raise FieldtermError("Embedding stopped unexpectedly.")
            finished = True
        finally:
            self.embedding, self.stopped = False, not finished
            children.kill(self._processes.get("embed"))

    async def nearest(self, text: str, limit: int) -> list[Hit]:
        async with self._turn:
            try:
                if "answer" not in self._processes:
                    self._waiting = False
                    await self._start("answer")
                process = self._processes["answer"]
                assert process.stdin
                if self._waiting:  # For a question that was typed over. They must not pile up.
                    await self._answer(process)
                self._waiting = True
                process.stdin.write(msgspec.json.encode(SearchRequest(text, limit)) + b"\n")
                return await self._answer(process)
            except FieldtermError:
                await self._end("answer")
                raise

    async def end(self) -> None:
        for job in list(self._processes):
            await self._end(job)

    async def _answer(self, process: Process) -> list[Hit]:
        assert process.stdout
        if not (line := await process.stdout.readline()):
            raise FieldtermError("Search by meaning stopped unexpectedly.")
        self._waiting = False
        return _decode(line).hits

    async def _start(self, job: str) -> Process:
        await self._end(job)
        self._processes[job] = await children.start(
            "fieldterm.chatlog.search.workers", job, str(self._folder), self.model
        )
        return self._processes[job]

    async def _end(self, job: str) -> None:
        if process := self._processes.pop(job, None):
            children.kill(process)
            await process.communicate()


def _decode(line: bytes) -> WorkerMessage:
    message = msgspec.json.decode(line, type=WorkerMessage)
    if message.error:
        raise FieldtermError(message.error)
    return message
