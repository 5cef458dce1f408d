"""The two ends of the socket that `fieldterm ssh` forwards: no audio crosses it."""

import asyncio
import os
import socket
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import msgspec

from fieldterm.settings import Settings
from fieldterm.voice import messages as m
from fieldterm.voice.local_dictation import LocalDictation

SOCKET_VARIABLE = "FIELDTERM_RELAY"
MAX_COPY_CHARS = 1_000_000
_LONGEST_LINE = 8 * MAX_COPY_CHARS
_LEVEL_EVERY = 0.25
_GONE = "The link to your own machine's microphone has closed. Connect again with `fieldterm ssh`."


class RelayServer:
    """On the machine with the microphone. The far end is not trusted."""

    def __init__(
        self, settings: Settings, on_microphone: Callable[[bool], None], copy: Callable[[str], None]
    ) -> None:
        self._settings, self._on_microphone, self._copy = settings, on_microphone, copy
        self._is_taken = False

    async def attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Only the first to connect is served: the remote fieldterm does so as it starts."""
        if self._is_taken:
            writer.close()
            return
        self._is_taken, loop = True, asyncio.get_running_loop()
        last_level = 0.0

        def emit(event: m.Event) -> None:
            nonlocal last_level
            if isinstance(event, m.Level):
                if loop.time() - last_level < _LEVEL_EVERY:
                    return
                last_level = loop.time()
            if not writer.is_closing():
                writer.write(msgspec.json.encode(event) + b"\n")

        dictator = LocalDictation(self._settings, emit, self._on_microphone)
        try:
            while line := await reader.readline():
                with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                    command = msgspec.json.decode(line, type=m.Command)
                    if not isinstance(command, m.Copy):
                        dictator.send(command)
                    elif len(command.text) <= MAX_COPY_CHARS:
                        self._copy(command.text)
                await asyncio.sleep(0)  # A flood must not hold up the time limit.
        except (ConnectionError, ValueError):
            pass
        finally:
            writer.close()
            await dictator.close()

    async def listen(self, path: str) -> asyncio.Server:
        return await asyncio.start_unix_server(self.attend, path, limit=_LONGEST_LINE)


@cache
def claim_socket() -> socket.socket | str | None:
    """The connection to the near end; why there is none; or None outside `fieldterm ssh`.

    The socket's file and its variable are removed, so that nothing else here can use them.
    """
    if not (path := os.environ.pop(SOCKET_VARIABLE, "")):
        return None
    connection = socket.socket(socket.AF_UNIX)
    try:
        status = os.lstat(path)
        if not stat.S_ISSOCK(status.st_mode) or status.st_uid != os.getuid():
            raise PermissionError
        connection.connect(path)
        os.unlink(path)
        return connection
    except OSError:
        connection.close()
        return (
            "Voice is off: this SSH server does not forward sockets. Its sshd_config needs"
            " AllowStreamLocalForwarding and AllowTcpForwarding, and no DisableForwarding."
        )


class RelayClient:
    """In the remote fieldterm. Make it in a running loop."""

    def __init__(self, connection: socket.socket, emit: m.Emit) -> None:
        self._emit, self._unanswered = emit, set[int]()
        self._commands: asyncio.Queue[m.Command] = asyncio.Queue()
        self._work = asyncio.create_task(self._converse(connection.dup()))

    def send(self, command: m.Command) -> None:
        if isinstance(command, m.Start):
            self._unanswered.add(command.clip)
        elif isinstance(command, m.Discard):
            self._unanswered.clear()
        if self._work.done():
            self._fail()
        else:
            self._commands.put_nowait(command)

    async def close(self) -> None:
        self._work.cancel()
        await asyncio.wait([self._work])

    async def _converse(self, connection: socket.socket) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=connection)

        async def write() -> None:
            while True:
                writer.write(msgspec.json.encode(await self._commands.get()) + b"\n")

        writing = asyncio.create_task(write())
        try:
            with suppress(ConnectionError):
                async for line in reader:
                    with suppress(msgspec.DecodeError):  # Added by a later release.
                        event = msgspec.json.decode(line, type=m.Event)
                        if isinstance(event, m.Heard | m.Failed):
                            self._unanswered.discard(event.clip)
                        self._emit(event)
            self._fail()
        finally:
            writing.cancel()
            writer.write(msgspec.json.encode(m.Discard()) + b"\n")
            writer.close()

    def _fail(self) -> None:
        while self._unanswered:
            asyncio.get_running_loop().call_soon(
                self._emit, m.Failed(self._unanswered.pop(), _GONE)
            )
