"""Draws untrusted sources in a child process, which bounds their time and memory."""

import asyncio
import signal
from asyncio.subprocess import Process
from contextlib import suppress

import msgspec

from fieldterm.diagrams.model import MAX_CPU_SECONDS, MAX_SOURCE_CHARS, Drawing, Source
from fieldterm.processes import kill_process, module_command, start_process
from fieldterm.text import clean_text


class Drawer:
    """The process starts on first use, and again after a source has ended it."""

    def __init__(self) -> None:
        self._process: Process | None = None
        self._lock = asyncio.Lock()

    async def draw(self, source: Source) -> Drawing:
        if len(source.text) > MAX_SOURCE_CHARS:
            return Drawing(problem=f"it is over {MAX_SOURCE_CHARS:,} characters long")
        async with self._lock:
            try:
                return await self._ask(
                    msgspec.structs.replace(source, text=clean_text(source.text))
                )
            except asyncio.CancelledError:
                await self.close()  # Its answer would be taken for that of the next source.
                raise

    async def close(self) -> None:
        process, self._process = self._process, None
        if process:
            kill_process(process)
            await process.wait()

    async def _ask(self, source: Source) -> Drawing:
        if self._process is None or self._process.returncode is not None:
            self._process = await start_process(module_command("fieldterm.diagrams.worker"))
        process = self._process
        assert process.stdin and process.stdout
        with suppress(ConnectionError):
            process.stdin.write(msgspec.json.encode(source) + b"\n")
            await process.stdin.drain()
        answer = await process.stdout.readline()
        if answer.endswith(b"\n"):
            return msgspec.json.decode(answer, type=Drawing)
        if await process.wait() == -signal.SIGPROF:
            return Drawing(problem=f"it took over {MAX_CPU_SECONDS} s")
        return Drawing(problem="the process that draws it failed")
