import argparse
import sys
from pathlib import Path
from typing import Any

from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn
from fieldterm.errors import FieldtermError
from fieldterm.folders import cache_folder, make_private
from fieldterm.settings import Settings, load_settings
from fieldterm.voice import speech_model
from fieldterm.voice.local_dictation import download_question
from fieldterm.voice.messages import SAMPLE_RATE


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", type=Path, nargs="?", help="WAV, MP3, M4A, FLAC, Ogg, a video…"
    )
    parser.add_argument("--voice-model", metavar="NAME", help="a Whisper model, or its folder")
    parser.add_argument("--language", metavar="CODE", help="such as en or de; auto detects it")
    parser.add_argument(
        "--hint",
        metavar="WORD",
        action="append",
        default=[],
        help="a name to expect; may be repeated",
    )
    parser.add_argument("--download", action="store_true", help="fetch the model without asking")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if not (args.file or args.download):
        args.usage_error("name a FILE, or give --download")
    settings = load_settings()
    for problem in settings.problems:
        warn(problem)
    settings.voice_model = args.voice_model or settings.voice_model
    settings.voice_language = args.language or settings.voice_language
    audio = _decoded(args.file) if args.file else []
    folder, name = at_hand(settings, args.download), speech_model.model_name(settings)
    text = speech_model.Whisper(folder, settings).transcribe(audio, args.hint) if len(audio) else ""
    if args.json:
        print_json({"text": text, "seconds": round(len(audio) / SAMPLE_RATE, 2), "model": name})
    elif text:
        print_text(text)
    else:
        warn("No speech was heard." if args.file else f"{name} is at hand.")
    return 0


def at_hand(settings: Settings, agreed: bool = False, ask_once: bool = False) -> Path:
    """The speech model's folder, downloading it if the person agrees."""
    name = speech_model.model_name(settings)
    if folder := speech_model.find_model(name):
        return folder
    declined = cache_folder() / "speech-model-declined"
    if not agreed and sys.stdin.isatty() and not (ask_once and declined.exists()):
        print(f"{download_question(name)} [y/N] ", end="", file=sys.stderr, flush=True)
        agreed = sys.stdin.readline().strip().lower() in ("y", "yes")
        if ask_once and not agreed:
            (make_private(declined.parent) / declined.name).touch()
    if not agreed:
        raise FieldtermError(
            f"the speech model {name} is not on this machine. `fieldterm transcribe --download`"
            " fetches it, or FIELDTERM_VOICE_MODEL can name a folder."
        )

    def show(megabytes: int) -> None:
        if sys.stderr.isatty():
            print(f"\rDownloading {name}: {megabytes} MB", end="", file=sys.stderr, flush=True)

    try:
        return speech_model.download(name, show)
    finally:
        print("\r\x1b[K" * sys.stderr.isatty(), end="", file=sys.stderr, flush=True)


def _decoded(path: Path) -> Any:
    import av
    from faster_whisper import decode_audio

    with path.open("rb") as file:  # By name, FFmpeg would also open addresses.
        try:
            return decode_audio(file, SAMPLE_RATE)
        except (av.FFmpegError, IndexError, OSError):
            raise FieldtermError(f"{path} holds no audio in a format that can be read") from None
