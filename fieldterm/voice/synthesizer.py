"""`python -m fieldterm.voice.synthesizer`: the process that turns text into sound with Piper.

It reads one JSON string a line, and answers each with a `Reply`. Only this process imports Piper.
"""

import io
import sys
import wave
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from fieldterm.errors import FieldtermError, describe
from fieldterm.processes import exit_when_input_ends
from fieldterm.voice import piper_voice

if TYPE_CHECKING:
    from piper import PiperVoice


class Reply(Struct, omit_defaults=True):
    """The sound of one text, or the reason that the process is ending."""

    wav: bytes = b""
    error: str = ""
    missing_voice: str = ""


def _load(name: str) -> "PiperVoice":
    if not piper_voice.has_piper():
        raise FieldtermError(piper_voice.PIPER_MISSING)
    path = piper_voice.find_voice(name)
    from piper import PiperVoice

    try:
        voice = PiperVoice.load(path)
        _synthesize(voice, "Ready.")  # The first text takes much longer than later ones.
    except Exception as error:  # The native libraries raise errors of many types.
        raise FieldtermError(f"The voice {path} cannot be loaded: {str(error)[:200]}") from None
    return voice


def _synthesize(voice: "PiperVoice", text: str) -> bytes:
    sound = io.BytesIO()
    with wave.open(sound, "wb") as file:
        file.setparams((1, 2, voice.config.sample_rate, 0, "NONE", ""))
        for chunk in voice.synthesize(text):
            file.writeframes(chunk.audio_int16_bytes)
    return sound.getvalue()


def _send(reply: Reply) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(reply) + b"\n")
    sys.stdout.buffer.flush()


def _main(action: str, name: str) -> None:
    if action == "download":
        exit_when_input_ends()
        piper_voice.download_voice(name)
        _send(Reply())
        return
    voice = _load(name)
    for line in sys.stdin.buffer:
        _send(Reply(_synthesize(voice, msgspec.json.decode(line, type=str))))


if __name__ == "__main__":
    try:
        _main(*sys.argv[1:])
    except piper_voice.MissingVoiceError as error:
        _send(Reply(error=str(error), missing_voice=error.name))
    except Exception as error:
        _send(Reply(error=describe(error)))
