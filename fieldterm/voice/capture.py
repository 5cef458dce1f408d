"""Recording the microphone with the first recorder program that gives any audio."""

import asyncio
import math
import shlex
import shutil
import signal
import subprocess
from array import array
from collections.abc import AsyncGenerator
from contextlib import aclosing

from fieldterm.errors import FieldtermError
from fieldterm.logs import logger
from fieldterm.processes import module_command, signal_group, start_process
from fieldterm.voice.messages import BYTES_PER_SECOND

# Each writes 16 kHz, 16-bit mono audio to stdout.
_RECORDERS = (
    "parec --format=s16le --rate=16000 --channels=1 --latency-msec=50",
    "arecord -q -t raw -f S16_LE -r 16000 -c 1",
    "rec -q -t raw -e signed -b 16 -L -r 16000 -c 1 -",
)
_CHUNK_BYTES = BYTES_PER_SECOND // 10
_READ_TIMEOUT_SECONDS = 5.0
_SILENCE_DECIBELS = -55


class _NoAudioError(Exception):
    """A recorder ended or stalled before it gave any audio."""


def recorders(configured: str) -> dict[str, list[str]]:
    """Return the commands to try, by name. A recorder from the settings is the only one tried."""
    if configured:
        try:
            command = shlex.split(configured)
            return {command[0]: command}
        except (ValueError, IndexError):
            raise FieldtermError("The setting voice_recorder is not a command.") from None
    commands = {"sounddevice": module_command("fieldterm.voice.microphone")}
    for command in map(str.split, _RECORDERS):
        if shutil.which(command[0]):
            commands[command[0]] = command
    return commands


async def listen(configured: str) -> AsyncGenerator[bytes]:
    """Yield audio in tenths of a second, until the generator is closed or the recorder ends."""
    reasons = []
    for name, command in recorders(configured).items():
        try:
            async with aclosing(_read_chunks(command)) as chunks:
                async for chunk in chunks:
                    yield chunk
            return
        except (_NoAudioError, OSError) as error:
            logger().info("A recorder gave no audio: %s", type(error).__name__)
            reasons.append(f"{name}: {getattr(error, 'strerror', None) or error}")
    raise FieldtermError(
        f"No microphone could be opened ({'; '.join(reasons)}). Connect one, install PortAudio"
        " (libportaudio2), or name a recorder as voice_recorder in the settings."
    )


def loudness(chunk: bytes) -> float:
    """Return the loudness from 0 to 1, on a scale of decibels."""
    samples = array("h", chunk)[::4]
    power = sum(sample * sample for sample in samples) / max(1, len(samples)) / 32768**2
    if power == 0:
        return 0.0
    decibels = 10 * math.log10(power)
    return round(max(0.0, 1 - decibels / _SILENCE_DECIBELS), 2)


async def _read_chunks(command: list[str]) -> AsyncGenerator[bytes]:
    process = await start_process(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert process.stdout and process.stderr
    stderr = asyncio.create_task(process.stderr.read())
    has_audio = False
    try:
        while True:
            async with asyncio.timeout(_READ_TIMEOUT_SECONDS):
                chunk = await process.stdout.readexactly(_CHUNK_BYTES)
            has_audio = True
            yield chunk
    except (asyncio.IncompleteReadError, TimeoutError):
        pass
    finally:
        # Kill the whole group, so that no child of a script keeps the microphone open.
        signal_group(process.pid, signal.SIGKILL)
        stdout = asyncio.create_task(process.stdout.read())
        await asyncio.wait([stderr, stdout, asyncio.create_task(process.wait())], timeout=1)
    if not has_audio:
        errors = stderr.result().decode(errors="replace").strip() if stderr.done() else ""
        last_line = errors.rpartition("\n")[2]
        raise _NoAudioError(last_line[:120] or "it gave no sound")
