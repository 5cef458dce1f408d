"""A command that runs in the background, and its log file."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from fieldterm.agent.shell.invocation import Invocation
from fieldterm.agent.shell.output import Tail
from fieldterm.agent.shell.process_tree import Exit
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.text import one_line
from fieldterm.errors import describe
from fieldterm.files import write_atomically
from fieldterm.folders import cache_folder
from fieldterm.logs import logger

MAX_LOG_BYTES = 256 * 1024
_SAVE_SECONDS = 2.0
_KEEP_LOGS_SECONDS = 7 * 24 * 3600
_REPORT_LINES = 20
_REPORT_CHARS = 2000


class Job:
    def __init__(
        self, command: str, invocation: Invocation, redactor: Callable[[], Redactor]
    ) -> None:
        # Random, so that an id from before a restart of the engine names no other job.
        self.id = f"j{secrets.token_hex(2)}"
        self.command = command
        self.output = Tail(MAX_LOG_BYTES)
        self.log_path = cache_folder() / "jobs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{self.id}.log"
        self.outcome: Exit | None = None
        self.is_reported = False
        """The model has been told how it ended."""
        self.was_stopped = False
        self._invocation = invocation
        self._redactor = redactor
        self._started = time.monotonic()
        self._saved_bytes = -1
        self._last_lines: list[str] = []
        self._ended = asyncio.Event()
        self._process: asyncio.Task[Exit] | None = None
        self._supervisor: asyncio.Task[None] | None = None

    @property
    def is_running(self) -> bool:
        return self.outcome is None

    def start_in_foreground(self, stdout: Tail, stderr: Tail) -> asyncio.Task[Exit]:
        """Start the command for a call that waits for it. `start` can take it over later."""

        def keep(stream: Tail, data: bytes) -> None:
            stream.add(data)
            self.output.add(data)

        run = self._invocation.run(partial(keep, stdout), partial(keep, stderr))
        self._process = asyncio.create_task(run)
        return self._process

    def start(self, on_change: Callable[[], None], on_end: Callable[[], Awaitable[None]]) -> None:
        if self._process is None:
            self._process = asyncio.create_task(self._invocation.run(self.output.add))
        self._supervisor = asyncio.create_task(self._supervise(self._process, on_change, on_end))
        on_change()

    async def wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._ended.wait()

    async def stop(self) -> None:
        if self._process and not self.was_stopped:
            self.was_stopped = True
            self._process.cancel()
        await self._ended.wait()

    def state(self) -> str:
        if self.outcome is None:
            return f"has run for {time.monotonic() - self._started:.0f} s"
        return self._invocation.describe(self.outcome)

    def summary(self) -> str:
        return f"{self.id} {self.state()}: {one_line(self.command, 60)}"

    def report(self) -> str:
        """Return the summary, and the last lines of the log."""
        quoted = [f"> {line}" for line in self._last_lines]
        return "\n".join([f"Job {self.summary()}", *quoted])

    def result_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"job": self.id, "running": self.is_running, "state": self.state()}
        if self.outcome:
            fields |= {"exit_code": self.outcome.code, "seconds": self.outcome.seconds}
            if self.outcome.killed:
                fields["killed"] = self.outcome.killed
        return fields | self._invocation.sandbox_fields()

    async def _supervise(
        self,
        process: asyncio.Task[Exit],
        on_change: Callable[[], None],
        on_end: Callable[[], Awaitable[None]],
    ) -> None:
        await asyncio.to_thread(self._remove_old_logs)
        while not process.done():
            await self._save_log()
            await asyncio.wait([process], timeout=_SAVE_SECONDS)
        if process.cancelled():
            outcome = Exit(killed="aborted")
        elif error := process.exception():
            self.output.add(f"{describe(error)}\n".encode())
            outcome = Exit(code=127)
        else:
            outcome = process.result()
        await self._save_log()
        self.outcome = outcome
        self._ended.set()
        on_change()
        await on_end()

    async def _save_log(self) -> None:
        """Write the log anew, since a secret can be recognised only once all of it has arrived."""
        if self.output.total == self._saved_bytes:
            return
        self._saved_bytes = self.output.total
        text = self.output.text()
        if text:
            text = await asyncio.to_thread(self._redactor().text, text)
        self._last_lines = text[-_REPORT_CHARS:].splitlines()[-_REPORT_LINES:]
        try:
            await asyncio.to_thread(write_atomically, self.log_path, text)
        except OSError:
            logger().exception("Could not write a job's log")

    def _remove_old_logs(self) -> None:
        for path in self.log_path.parent.glob("*.log"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _KEEP_LOGS_SECONDS:
                    path.unlink()
