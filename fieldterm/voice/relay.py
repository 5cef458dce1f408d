"""The two ends of the socket that `fieldterm ssh` forwards. It never carries audio."""

import asyncio
import os
import socket
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import msgspec

from fieldterm.errors import FieldtermError
from fieldterm.logs import logger
from fieldterm.settings import Settings
from fieldterm.voice import messages as m
from fieldterm.voice import speech_messages
from fieldterm.voice.local_dictation import LocalDictation
from fieldterm.voice.local_speaker import LocalSpeaker
from fieldterm.voice.microphone_permission import MicrophonePermission
from fieldterm.voice.picture_opener import PictureOpener
from fieldterm.voice.relay_speaker import RelaySpeaker

SOCKET_VARIABLE = "FIELDTERM_RELAY"
MAX_COPY_CHARS = 1_000_000
_MAX_LINE_BYTES = 8 * MAX_COPY_CHARS
_LEVEL_INTERVAL_SECONDS = 0.25
_DISCONNECTED = (
    "The link to your own machine's microphone has closed. Connect again with `fieldterm ssh`."
)
_Command = m.Command | speech_messages.Command
_Event = m.Event | m.PictureOpened | speech_messages.Event


class RelayServer:
    """Serves voice, copying and pictures on the user's machine. Its client is untrusted."""

    def __init__(
        self, settings: Settings, on_microphone: Callable[[bool], None], copy: Callable[[str], None]
    ) -> None:
        self._settings = settings
        self._on_microphone = on_microphone
        self._copy = copy
        self.permission = MicrophonePermission(settings)
        """Nothing opens the microphone until this is given the terminal's input."""
        self._client: asyncio.StreamWriter | None = None
        self._client_done = asyncio.Event()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Serve the first connection only. The remote fieldterm connects as soon as it starts."""
        if self._client:
            writer.close()
            return
        self._client = writer
        loop = asyncio.get_running_loop()
        last_level_time = 0.0

        def emit(event: _Event) -> None:
            nonlocal last_level_time
            self.permission.on_event(event)
            if isinstance(event, m.Level):
                if loop.time() - last_level_time < _LEVEL_INTERVAL_SECONDS:
                    return
                last_level_time = loop.time()
            if not writer.is_closing():
                writer.write(msgspec.json.encode(event) + b"\n")

        dictation = LocalDictation(self._settings, emit, self._on_microphone)
        self.permission.close_microphone = lambda: dictation.send(m.Discard())
        pictures = PictureOpener(emit)
        speaker = LocalSpeaker(self._settings, emit)
        try:
            while line := await reader.readline():
                with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                    command = msgspec.json.decode(line, type=_Command)
                    if refusal := self.permission.refusal(command):
                        emit(refusal)
                    elif isinstance(command, m.OpenPicture):
                        pictures.open(command.png)
                    elif isinstance(command, speech_messages.Command):
                        speaker.send(command)
                    elif not isinstance(command, m.Copy):
                        dictation.send(command)
                    elif len(command.text) <= MAX_COPY_CHARS:
                        self._copy(command.text)
                await asyncio.sleep(0)  # A flood must not hold up the time limit.
        except (ConnectionError, ValueError) as error:  # A ValueError is a line that is too long.
            logger().warning("The voice relay closed its connection: %s", type(error).__name__)
        finally:
            writer.close()
            await asyncio.gather(dictation.close(), speaker.close())
            self._client_done.set()

    async def listen(self, path: str) -> asyncio.Server:
        return await asyncio.start_unix_server(self._serve, path, limit=_MAX_LINE_BYTES)

    async def close(self) -> None:
        """Drop the client, and wait until the microphone has closed."""
        if self._client:
            self._client.transport.abort()
            await self._client_done.wait()


@cache
def claim_socket() -> socket.socket | str | None:
    """Connect to the relay. Returns a message if that fails, and None outside `fieldterm ssh`.

    The socket's file and its environment variable are removed, so that no other program uses them.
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
    """Dictation through the relay, for the remote fieldterm. It needs a running event loop."""

    def __init__(self, connection: socket.socket, emit: m.Emit) -> None:
        self._emit = emit
        self._pending_clips: set[int] = set()
        self._commands: asyncio.Queue[_Command] = asyncio.Queue()
        self.speaker = RelaySpeaker(self._commands.put_nowait)
        self._picture_replies: asyncio.Queue[m.PictureOpened] = asyncio.Queue()
        self._task = asyncio.create_task(self._run(connection.dup()))

    def send(self, command: m.Command) -> None:
        if isinstance(command, m.Start):
            self._pending_clips.add(command.clip)
        elif isinstance(command, m.Discard):
            self._pending_clips.clear()
        if self._task.done():
            self._fail_pending_clips()
        else:
            self._commands.put_nowait(command)

    async def open_picture(self, png: bytes) -> str:
        """Open or save a picture on the user's machine, and return a sentence that says which."""
        if self._task.done():
            raise FieldtermError("The link to your own machine has closed.")
        self._picture_replies = asyncio.Queue()  # An earlier picture's reply may have come late.
        self.send(m.OpenPicture(png))
        reply = await self._picture_replies.get()
        if reply.failed:
            raise FieldtermError(reply.message)
        return reply.message

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _run(self, connection: socket.socket) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=connection)

        async def send_commands() -> None:
            while True:
                writer.write(msgspec.json.encode(await self._commands.get()) + b"\n")

        sending = asyncio.create_task(send_commands())
        try:
            with suppress(ConnectionError):
                async for line in reader:
                    with suppress(msgspec.DecodeError):  # A later release may have more events.
                        event = msgspec.json.decode(line, type=_Event)
                        if isinstance(event, speech_messages.Event):
                            self.speaker.receive(event)
                            continue
                        if isinstance(event, m.PictureOpened):
                            self._picture_replies.put_nowait(event)
                            continue
                        if isinstance(event, m.Heard | m.Failed):
                            self._pending_clips.discard(event.clip)
                        self._emit(event)
            self._fail_pending_clips()
            self.speaker.disconnect()
        finally:
            sending.cancel()
            writer.write(msgspec.json.encode(m.Discard()) + b"\n")
            writer.close()

    def _fail_pending_clips(self) -> None:
        while self._pending_clips:
            failure = m.Failed(self._pending_clips.pop(), _DISCONNECTED)
            asyncio.get_running_loop().call_soon(self._emit, failure)
