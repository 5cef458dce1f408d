"""`fieldterm speak`: say Markdown aloud, or write it to a WAV file."""

import argparse
import asyncio
import io
import sys
import wave
from pathlib import Path

from fieldterm.cli.shared.command import (
    add_json_flag,
    clear_progress,
    confirm,
    print_json,
    show_progress,
    warn,
)
from fieldterm.errors import FieldtermError
from fieldterm.files import decode_text
from fieldterm.settings import Settings, load_settings
from fieldterm.voice import piper_voice
from fieldterm.voice.local_speaker import plain_words
from fieldterm.voice.narrator import Narrator
from fieldterm.voice.speakable import sentences_of
from fieldterm.voice.speaker_choice import connect_speaker, speaks_through_relay
from fieldterm.voice.speech_messages import SpeechFailed
from fieldterm.voice.synthesis import Synthesis
from fieldterm.voice.talk_key import TalkKey

_PAUSE_SECONDS = 0.2


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", nargs="?", help="Markdown, or - to read stdin")
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=Path, help="write a WAV file instead of playing"
    )
    parser.add_argument("--voice", metavar="NAME", help="a Piper voice, or its .onnx file")
    parser.add_argument("--download", action="store_true", help="fetch the voice without asking")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if args.text is None and not args.download:
        args.usage_error("give the TEXT to speak, or --download")
    settings = load_settings()
    for problem in settings.problems:
        warn(problem)
    settings.speech_voice = args.voice or settings.speech_voice
    if args.voice or args.output or args.download:
        settings.speech_command = ""

    text = decode_text(sys.stdin.buffer.read(), "stdin") if args.text == "-" else args.text
    sentences = sentences_of(text or "")
    if text is not None and not sentences:
        raise FieldtermError("the text has no words to speak")
    if args.output or args.download or _plays_with_piper_here(settings):
        _ensure_voice(settings.speech_voice, agreed=args.download)

    if text is None:
        warn(f"The voice {settings.speech_voice} is ready.")
    elif args.output:
        args.output.write_bytes(asyncio.run(_wav_of(sentences, settings.speech_voice)))
    else:
        asyncio.run(_play(text, settings))
    if args.json:
        print_json({"sentences": sentences, "file": str(args.output) if args.output else None})
    return 0


def _plays_with_piper_here(settings: Settings) -> bool:
    return not speaks_through_relay(settings) and not settings.speech_command


def _ensure_voice(name: str, agreed: bool) -> None:
    if not piper_voice.has_piper():
        raise FieldtermError(piper_voice.PIPER_MISSING)
    try:
        piper_voice.find_voice(name)
    except piper_voice.MissingVoiceError:
        if not (agreed or confirm(piper_voice.download_question(name))):
            raise
        show_progress(f"Downloading {name}…")
        try:
            piper_voice.download_voice(name)
        finally:
            clear_progress()


async def _play(text: str, settings: Settings) -> None:
    failures: list[SpeechFailed] = []
    talk_key = TalkKey(settings, on_change=lambda: None, on_answer=lambda answer: None)
    narrator = Narrator(
        lambda emit: connect_speaker(settings, talk_key, emit), lambda: None, failures.append
    )
    try:
        narrator.say(text)
        await narrator.wait()
    finally:
        await narrator.close()
        await talk_key.close()
    if failures:
        raise FieldtermError(failures[0].message)


async def _wav_of(sentences: list[str], voice: str) -> bytes:
    synthesis = Synthesis(voice)
    try:
        parts = [await synthesis.wav_of(plain_words(sentence)) for sentence in sentences]
    finally:
        await synthesis.close()

    sound = io.BytesIO()
    with wave.open(sound, "wb") as whole:
        for index, part in enumerate(parts):
            with wave.open(io.BytesIO(part)) as file:
                if index == 0:
                    whole.setparams(file.getparams())
                whole.writeframes(file.readframes(file.getnframes()))
                whole.writeframes(bytes(2 * int(_PAUSE_SECONDS * file.getframerate())))
    return sound.getvalue()
