"""Getting the speech model for a command, with the person's agreement to download it."""

import sys
from pathlib import Path

from fieldterm.cli.shared.command import clear_progress, confirm, show_progress
from fieldterm.errors import FieldtermError
from fieldterm.folders import cache_folder, make_private
from fieldterm.settings import Settings
from fieldterm.voice import speech_model
from fieldterm.voice.local_dictation import download_question


def ensure_speech_model(
    settings: Settings, *, agreed: bool = False, ask_once: bool = False
) -> Path:
    """Return the model's folder. With `ask_once`, a refusal to download it is remembered."""
    name = speech_model.model_name(settings)
    if folder := speech_model.find_model(name):
        return folder
    if not (agreed or _ask_to_download(name, ask_once)):
        raise FieldtermError(
            f"the speech model {name} is not on this machine. `fieldterm transcribe --download`"
            " fetches it, or FIELDTERM_VOICE_MODEL can name a folder."
        )
    try:
        return speech_model.download(
            name, lambda megabytes: show_progress(f"Downloading {name}: {megabytes} MB")
        )
    finally:
        clear_progress()


def _ask_to_download(name: str, ask_once: bool) -> bool:
    declined_file = cache_folder() / "speech-model-declined"
    if not sys.stdin.isatty() or (ask_once and declined_file.exists()):
        return False
    agreed = confirm(download_question(name))
    if ask_once and not agreed:
        make_private(declined_file.parent)
        declined_file.touch()
    return agreed
