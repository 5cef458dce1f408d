"""What `fieldterm doctor` says about speech. It neither makes a sound nor loads a voice."""

import ctypes.util
import shutil
import sys

from msgspec import Struct

from fieldterm.errors import FieldtermError
from fieldterm.settings import Settings
from fieldterm.voice import piper_voice, playback
from fieldterm.voice.speaker_choice import speaks_through_relay


class SpeechStatus(Struct):
    voice: str
    ready: bool = False
    """All that speech needs is installed."""
    summary: str = ""


def speech_status(settings: Settings) -> SpeechStatus:
    try:
        return SpeechStatus(settings.speech_voice, True, _describe_setup(settings))
    except FieldtermError as error:
        return SpeechStatus(settings.speech_voice, False, f"off (optional). {error}")


def _describe_setup(settings: Settings) -> str:
    """Raises FieldtermError for the first thing that is missing."""
    if speaks_through_relay(settings):
        return "your own machine speaks, through `fieldterm ssh`"
    if settings.speech_command:
        program = playback.configured_command("speech_command", settings.speech_command)[0]
        if not shutil.which(program):
            raise FieldtermError("The command in speech_command was not found.")
        return f"speaks with {program}"
    if not piper_voice.has_piper():
        raise FieldtermError(piper_voice.PIPER_MISSING)
    piper_voice.find_voice(settings.speech_voice)

    commands = playback.players(settings.speech_player)
    # Elsewhere, sounddevice brings its own PortAudio.
    if sys.platform == "linux" and not ctypes.util.find_library("portaudio"):
        commands.pop("sounddevice", None)
    names = [name for name, command in commands.items() if shutil.which(command[0])]
    if not names:
        raise FieldtermError(
            "Nothing can play sound: install PortAudio (libportaudio2), or set speech_player to"
            " a command that is installed."
        )
    return f"{settings.speech_voice} is installed; plays with {' or '.join(names)}"
