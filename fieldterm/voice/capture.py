"""Opening the microphone, by the first recorder that gives sound."""

import asyncio
import math
import os
import shlex
import shutil
import signal
import subprocess
import sys
from array import array
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from fieldterm.errors import FieldtermError
from fieldterm.voice.messages import BYTES_PER_SECOND

# Each writes 16 kHz, 16-bit mono audio to stdout.
_RECORDERS = (
    "parec --format=s16le --rate=16000 --channels=1 --latency-msec=50",
    "arecord -q -t raw -f S16_LE -r 16000 -c 1",
    "rec -q -t raw -e signed -b 16 -L -r 16000 -c 1 -",
)
_PIECE = BYTES_PER_SECOND // 10
_PATIENCE = 5.0
_QUIETEST_DECIBELS = -55


class _NoSoundError(Exception):
    pass


def recorders(chosen: str) -> dict[str, list[str]]:
    """The commands to try, by name. One from the settings is the only one."""
    if chosen:
        try:
            command = shlex.split(chosen)
            return {command[0]: command}
        except (ValueError, IndexError):
            raise FieldtermError("The setting voice_recorder is not a command.") from None
    found = {words[0]: words for words in map(str.split, _RECORDERS) if shutil.which(words[0])}
    return {"sounddevice": [sys.executable, "-P", "-m", "fieldterm.voice.microphone"], **found}


async def listen(chosen: str) -> AsyncGenerator[bytes]:
    """Tenths of a second of audio, until it is closed or the recorder ends."""
    reasons = []
    for name, command in recorders(chosen).items():
        try:
            async with aclosing(_pieces(command)) as pieces:
                async for piece in pieces:
                    yield piece
            return
        except (_NoSoundError, OSError) as error:
            reasons.append(f"{name}: {getattr(error, 'strerror', None) or error}")
    raise FieldtermError(
        f"No microphone could be opened ({'; '.join(reasons)}). Connect one, install PortAudio"
        " (libportaudio2), or name a recorder as voice_recorder in the settings."
    )


def loudness(piece: bytes) -> float:
    """From 0 to 1, on a scale of decibels."""
    samples = array("h", piece)[::4]
    power = sum(sample * sample for sample in samples) / max(1, len(samples)) / 32768**2
    return round(max(0.0, 1 - 10 * math.log10(power or 1e-12) / _QUIETEST_DECIBELS), 2)


async def _pieces(command: list[str]) -> AsyncGenerator[bytes]:
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    assert process.stdout and process.stderr
    complaints, has_sounded = asyncio.create_task(process.stderr.read()), False
    try:
        while True:
            async with asyncio.timeout(_PATIENCE):
                piece = await process.stdout.readexactly(_PIECE)
            has_sounded = True
            yield piece
    except (asyncio.IncompleteReadError, TimeoutError):
        pass
    finally:  # The whole group, so that no child of a script keeps the microphone open.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        ending = map(asyncio.ensure_future, (process.stdout.read(), process.wait()))
        await asyncio.wait([complaints, *ending], timeout=1)
    if not has_sounded:
        said = complaints.result().decode(errors="replace").strip() if complaints.done() else ""
        raise _NoSoundError(said.rpartition("\n")[2][:120] or "it gave no sound")
