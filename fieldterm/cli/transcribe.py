"""`fieldterm transcribe`: turn the speech in an audio file into text."""

import argparse
from pathlib import Path
from typing import Any

from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn
from fieldterm.cli.shared.speech_download import ensure_speech_model
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings
from fieldterm.voice import speech_model
from fieldterm.voice.messages import SAMPLE_RATE


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", type=Path, nargs="?", help="WAV, MP3, M4A, FLAC, Ogg, a video…"
    )
    parser.add_argument("--voice-model", metavar="NAME", help="a Whisper model, or its folder")
    parser.add_argument(
        "--language", metavar="CODE", help="the spoken language, such as en or de; auto detects it"
    )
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
    audio = _read_audio(args.file) if args.file else []
    folder = ensure_speech_model(settings, agreed=args.download)
    name = speech_model.model_name(settings)
    text = ""
    if len(audio) > 0:
        text = speech_model.Whisper(folder, settings).transcribe(audio, args.hint)
    if args.json:
        print_json({"text": text, "seconds": round(len(audio) / SAMPLE_RATE, 2), "model": name})
    elif text:
        print_text(text)
    else:
        warn("No speech was heard." if args.file else f"The speech model {name} is ready.")
    return 0


def _read_audio(path: Path) -> Any:
    import av
    from faster_whisper import decode_audio

    with path.open("rb") as file:  # Given a name, FFmpeg would also accept a URL.
        try:
            return decode_audio(file, SAMPLE_RATE)
        except (av.FFmpegError, IndexError, OSError):
            raise FieldtermError(f"{path} holds no audio in a format that can be read") from None
