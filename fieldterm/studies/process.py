"""The engine's hold on one attempt's process: its output, its progress, and its end."""

import asyncio
import os
import secrets
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.errors import FieldtermError
from fieldterm.files import open_to_append
from fieldterm.notebook.locations import socket_path
from fieldterm.notebook.runs import services
from fieldterm.notebook.runs.processes import describe_exit, signal_group, start_watchdog

Fields = dict[str, Any]
GRACE_SECONDS = 2.0
_CONNECT_SECONDS = 30
_LONGEST_MESSAGE = 128 << 20
_LARGEST_LOG = 8 << 20
_PIECE = 1 << 16


class BuildProcess:
    def __init__(
        self,
        log: Path,
        known_secrets: KnownSecrets,
        on_progress: Callable[[float | None, str], None],
    ) -> None:
        self._log, self._secrets, self._on_progress = log, known_secrets, on_progress
        self._ends: dict[bytes, tuple[asyncio.StreamReader, asyncio.StreamWriter]] = {}
        self._connected = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._killing: asyncio.TimerHandle | None = None
        self.group = 0

    async def start(self, document: Path, fork: Callable[[str], Awaitable[int]]) -> None:
        """`fork` is given the path of the socket that the new process is to call."""
        path = socket_path(document).with_name(f"{secrets.token_hex(7)}.build")
        listener = await asyncio.start_unix_server(self._accept, path, limit=_LONGEST_MESSAGE)
        try:
            self.group = await fork(str(path))
            await asyncio.wait_for(self._connected.wait(), _CONNECT_SECONDS)
            self._watchdog = await start_watchdog(self.group)
        except BaseException as error:
            if self.group:
                signal_group(self.group, signal.SIGKILL)
            if isinstance(error, TimeoutError):
                raise FieldtermError("its process did not start") from None
            raise
        finally:
            listener.close()
            path.unlink(missing_ok=True)

    def stop(self) -> None:
        """It gets a moment to clean up."""
        if self._killing is None:
            signal_group(self.group, signal.SIGTERM)
            loop = asyncio.get_running_loop()
            self._killing = loop.call_later(GRACE_SECONDS, signal_group, self.group, signal.SIGKILL)

    async def outcome(self) -> Fields:
        """Its `state`, and any `message` and `result`. Nothing of its group is left by then."""
        copying = asyncio.create_task(self._copy_output())
        try:
            return await self._listen()
        finally:
            if self._killing:
                self._killing.cancel()
            await self._watchdog.communicate(b"\n")
            await asyncio.wait([copying], timeout=GRACE_SECONDS)  # A daemon may hold it open.
            copying.cancel()
            for _, writer in self._ends.values():
                writer.close()

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._ends[await reader.read(1)] = reader, writer
        if {b"o", b"w"} <= self._ends.keys():
            self._connected.set()

    async def _listen(self) -> Fields:
        reader, outcome, cause = self._ends[b"w"][0], Fields(), "was killed"
        with suppress(ConnectionError, ValueError, msgspec.DecodeError):
            while (line := await reader.readline()).endswith(b"\n"):
                message = msgspec.json.decode(line, type=Fields)
                if "exit" in message:
                    cause = describe_exit(message["exit"])
                    break
                if "state" in message:
                    outcome = message
                elif "progress" in message:
                    self._on_progress(message["progress"], self._secrets.hide(message["message"]))
                elif entry := message.get("entry"):
                    self._write(entry["text"] + "\n" * (entry["kind"] not in ("stdout", "stderr")))
                elif "service" in message:
                    self._tasks.add(task := asyncio.create_task(self._serve(message)))
                    task.add_done_callback(self._tasks.discard)
                await asyncio.sleep(0)
        return outcome or {"state": "failed", "message": f"Its process {cause}."}

    async def _serve(self, message: Fields) -> None:
        if not (writer := self._ends[b"w"][1]).is_closing():
            writer.write(msgspec.json.encode(await services.reply_to(message)) + b"\n")

    async def _copy_output(self) -> None:
        """By whole lines, so that no key is cut in two and so escapes being hidden."""
        reader, rest = self._ends[b"o"][0], b""
        with suppress(ConnectionError):
            while piece := await reader.read(_PIECE):
                rest += piece
                whole = max(map(rest.rfind, b"\n\r")) + 1 or len(rest) * (len(rest) > _PIECE)
                self._write(rest[:whole].decode(errors="replace"))
                rest = rest[whole:]
                await asyncio.sleep(0)
        self._write(rest.decode(errors="replace"))

    def _write(self, text: str) -> None:
        """A flood keeps its end. A full disk costs the log, not the build."""
        if not text:
            return
        with suppress(OSError), os.fdopen(open_to_append(self._log), "r+b") as log:
            if log.seek(0, os.SEEK_END) > _LARGEST_LOG:
                log.seek(-_LARGEST_LOG // 2, os.SEEK_END)
                text = f"… earlier output was dropped …\n{log.read().decode(errors='ignore')}{text}"
                log.truncate(0)
            log.write(self._secrets.hide(text).encode())
