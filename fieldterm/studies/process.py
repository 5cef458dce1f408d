"""The process that runs one attempt, as the engine sees it.

The kernel forks the process, so that the recipe has its box's variables. The process then connects
to us twice: once for its standard output and errors, and once for JSON messages.
"""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.errors import FieldtermError
from fieldterm.files import open_to_append
from fieldterm.notebook.locations import build_socket_path
from fieldterm.notebook.runs import services
from fieldterm.processes import describe_exit, signal_group, start_watchdog

Message = dict[str, Any]
_GRACE_SECONDS = 2.0
_CONNECT_SECONDS = 30
_MAX_MESSAGE_BYTES = 128 << 20
_MAX_LOG_BYTES = 8 << 20
_CHUNK_BYTES = 1 << 16
# The first byte on each connection says which of the two it is.
_OUTPUT = b"o"
_MESSAGES = b"w"


class _Connection(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


class BuildProcess:
    """Starts and stops an attempt's process, logs its output and reports its progress."""

    def __init__(
        self,
        log_path: Path,
        known_secrets: KnownSecrets,
        on_progress: Callable[[float | None, str], None],
    ) -> None:
        self._log_path = log_path
        self._secrets = known_secrets
        self._on_progress = on_progress
        self._connections: dict[bytes, _Connection] = {}
        self._connected = asyncio.Event()
        self._service_tasks: set[asyncio.Task[None]] = set()
        self._kill_timer: asyncio.TimerHandle | None = None
        self.group = 0
        """The id of its process group, which is also the id of its session."""

    async def start(self, document: Path, fork: Callable[[str], Awaitable[int]]) -> None:
        """Start the process. `fork` takes the socket for it to connect to, and returns its id."""
        path = build_socket_path(document)
        listener = await asyncio.start_unix_server(self._accept, path, limit=_MAX_MESSAGE_BYTES)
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
        """Ask the process to stop, and kill it if it has not done so after a grace period."""
        if self._kill_timer is None:
            signal_group(self.group, signal.SIGTERM)
            self._kill_timer = asyncio.get_running_loop().call_later(
                _GRACE_SECONDS, signal_group, self.group, signal.SIGKILL
            )

    async def wait(self) -> Message:
        """Wait for the end, kill what is left of the group, and return the outcome.

        The outcome has a `state`, and may have a `message` and a `result`.
        """
        output_task = asyncio.create_task(self._copy_output_to_log())
        try:
            return await self._read_messages()
        finally:
            if self._kill_timer:
                self._kill_timer.cancel()
            await self._watchdog.communicate(b"\n")
            # A daemon that left the group may keep the output open.
            await asyncio.wait([output_task], timeout=_GRACE_SECONDS)
            output_task.cancel()
            for connection in self._connections.values():
                connection.writer.close()

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        role = await reader.read(1)
        self._connections[role] = _Connection(reader, writer)
        if _OUTPUT in self._connections and _MESSAGES in self._connections:
            self._connected.set()

    async def _read_messages(self) -> Message:
        reader = self._connections[_MESSAGES].reader
        outcome: Message = {}
        how_it_ended = "was killed"
        with suppress(ConnectionError, ValueError, msgspec.DecodeError):
            while (line := await reader.readline()).endswith(b"\n"):
                message = msgspec.json.decode(line, type=Message)
                if "exit" in message:
                    how_it_ended = describe_exit(message["exit"])
                    break
                if "state" in message:
                    outcome = message
                else:
                    self._on_message(message)
                await asyncio.sleep(0)  # A flood of messages must not starve other tasks.
        return outcome or {"state": "failed", "message": f"Its process {how_it_ended}."}

    def _on_message(self, message: Message) -> None:
        if "progress" in message:
            self._on_progress(message["progress"], self._secrets.hide(message["message"]))
        elif entry := message.get("entry"):
            line_end = "" if entry["kind"] in ("stdout", "stderr") else "\n"
            self._append_to_log(entry["text"] + line_end)
        elif "service" in message:
            task = asyncio.create_task(self._answer_service_request(message))
            self._service_tasks.add(task)
            task.add_done_callback(self._service_tasks.discard)

    async def _answer_service_request(self, message: Message) -> None:
        writer = self._connections[_MESSAGES].writer
        if not writer.is_closing():
            reply = await services.reply_to(message)
            writer.write(msgspec.json.encode(reply) + b"\n")

    async def _copy_output_to_log(self) -> None:
        """Copy whole lines, since a secret that was cut in two would not be hidden."""
        reader = self._connections[_OUTPUT].reader
        buffer = b""
        with suppress(ConnectionError):
            while chunk := await reader.read(_CHUNK_BYTES):
                buffer += chunk
                end = max(buffer.rfind(b"\n"), buffer.rfind(b"\r")) + 1
                if end == 0 and len(buffer) > _CHUNK_BYTES:
                    end = len(buffer)  # A very long line is written without waiting for its end.
                self._append_to_log(buffer[:end].decode(errors="replace"))
                buffer = buffer[end:]
                await asyncio.sleep(0)
        self._append_to_log(buffer.decode(errors="replace"))

    def _append_to_log(self, text: str) -> None:
        """Append text, dropping the older half of a log that has grown too large."""
        if not text:
            return
        # A full disk should cost only the log, and not the build.
        with suppress(OSError), os.fdopen(open_to_append(self._log_path), "r+b") as log:
            if log.seek(0, os.SEEK_END) > _MAX_LOG_BYTES:
                log.seek(-_MAX_LOG_BYTES // 2, os.SEEK_END)
                newer_half = log.read().decode(errors="ignore")
                text = f"… earlier output was dropped …\n{newer_half}{text}"
                log.truncate(0)
            log.write(self._secrets.hide(text).encode())
