"""What `fieldterm doctor` says about voice. It neither opens the microphone nor loads a model."""

import ctypes.util
import shutil
import socket
import sys

from msgspec import Struct

from fieldterm.errors import FieldtermError
from fieldterm.settings import Settings, is_over_ssh
from fieldterm.voice import capture, relay, speech_model


class VoiceStatus(Struct):
    model: str = ""
    at_hand: bool = False
    """The model is on this machine."""
    recorders: list[str] = []
    """The installed ways to record, in the order in which they are tried."""
    summary: str = ""


def voice_status(settings: Settings) -> VoiceStatus:
    status = VoiceStatus(speech_model.model_name(settings))
    try:
        status.recorders = _installed_recorders(settings.voice_recorder)
        status.at_hand = speech_model.find_model(status.model) is not None
        status.summary = f"{_describe_model(status)}; {_describe_recorders(status, settings)}"
    except FieldtermError as error:
        status.summary = str(error)

    connection = relay.claim_socket()
    if isinstance(connection, socket.socket):
        status.summary = "your own machine records and transcribes, through `fieldterm ssh`"
    elif isinstance(connection, str):
        status.summary = connection
    elif is_over_ssh() and not settings.voice_recorder:
        status.summary = "off under plain ssh; connect with `fieldterm ssh` to use your microphone"
    return status


def _installed_recorders(configured: str) -> list[str]:
    commands = capture.recorders(configured)
    # Elsewhere, sounddevice brings its own PortAudio.
    if sys.platform == "linux" and not configured and not ctypes.util.find_library("portaudio"):
        del commands["sounddevice"]
    return [name for name, command in commands.items() if shutil.which(command[0])]


def _describe_model(status: VoiceStatus) -> str:
    if status.at_hand:
        return f"{status.model} is installed"
    return f"{status.model} is not installed (optional; `fieldterm transcribe --download`)"


def _describe_recorders(status: VoiceStatus, settings: Settings) -> str:
    if status.recorders:
        return f"records with {' or '.join(status.recorders)}"
    if settings.voice_recorder:
        return "the command in voice_recorder was not found"
    return "nothing can record: install PortAudio (libportaudio2), or set voice_recorder"
