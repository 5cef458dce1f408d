"""Starting the synthesizer process, and asking it for the sound of a text."""

import asyncio
from asyncio.subprocess import Process
from contextlib import suppress

import msgspec

from fieldterm.errors import FieldtermError
from fieldterm.processes import kill_process, module_command, start_process
from fieldterm.voice.piper_voice import MissingVoiceError
from fieldterm.voice.synthesizer import Reply


class Synthesis:
    """Keeps a voice loaded in a child process. After a failure, the next text starts another."""

    def __init__(self, voice: str) -> None:
        self._voice = voice
        self._process: Process | None = None
        self._lock = asyncio.Lock()
        self._unread_replies = 0

    async def load(self) -> None:
        async with self._lock:
            await self._running_process()

    async def wav_of(self, text: str) -> bytes:
        """Return the text's sound. Cancelling this leaves the voice loaded."""
        async with self._lock:
            process = await self._running_process()
            assert process.stdin
            with suppress(ConnectionError, RuntimeError):  # It has ended, and its reply says why.
                process.stdin.write(msgspec.json.encode(text) + b"\n")
            self._unread_replies += 1
            try:
                while self._unread_replies:  # The earlier ones belong to cancelled calls.
                    reply = await _read_reply(process)
                    self._unread_replies -= 1
            except FieldtermError:
                await self.close()
                raise
            return reply.wav

    async def close(self) -> None:
        process = self._process
        self._process = None
        if process:
            kill_process(process)
            await process.communicate()

    async def _running_process(self) -> Process:
        if self._process is None or self._process.returncode is not None:
            self._process = await _start("speak", self._voice)
            self._unread_replies = 0
        return self._process


async def download(voice: str) -> None:
    """Download a voice in a child process. Cancelling this stops the download."""
    process = await _start("download", voice)
    try:
        await _read_reply(process)
    finally:
        kill_process(process)
        await process.communicate()


async def _start(action: str, voice: str) -> Process:
    command = module_command("fieldterm.voice.synthesizer", action, voice)
    return await start_process(command)


async def _read_reply(process: Process) -> Reply:
    assert process.stdout
    async for line in process.stdout:
        try:
            reply = msgspec.json.decode(line, type=Reply)
        except msgspec.DecodeError:  # A library printed something of its own.
            continue
        if reply.missing_voice:
            raise MissingVoiceError(reply.missing_voice)
        if reply.error:
            raise FieldtermError(reply.error)
        return reply
    raise FieldtermError("The voice stopped unexpectedly.")
