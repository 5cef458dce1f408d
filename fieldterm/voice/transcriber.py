"""`python -m fieldterm.voice.transcriber listen|download`: the process that holds the model.

It reads `Job`s and writes `Said`s, a line each. Audio is only ever in memory.
"""

import os
import queue
import sys
import threading
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from fieldterm.errors import FieldtermError, describe
from fieldterm.settings import Settings
from fieldterm.voice.messages import BYTES_PER_SECOND, SAMPLE_RATE

# Whisper takes as long for one second as for thirty, so a stretch is worth sending only once it is
# long. After so many seconds, a pause of so many milliseconds ends it.
_CUTS = ((20, 100), (8, 350))
_LONGEST_STRETCH = 28


class Job(Struct, omit_defaults=True):
    clip: int
    audio: bytes = b""
    hints: list[str] | None = None
    end: bool = False
    drop: bool = False


class Said(Struct, omit_defaults=True):
    clip: int = 0
    text: str | None = None
    megabytes: int = 0
    error: str = ""
    missing_model: str = ""


@dataclass
class _Clip:
    audio: bytearray = field(default_factory=bytearray)
    texts: list[str] = field(default_factory=list)
    has_ended: bool = False


def cut_point(audio: Any) -> int:
    """Where to end the stretch that these floats begin; 0 to wait for more."""
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    seconds = len(audio) / SAMPLE_RATE
    pause = next((ms for after, ms in _CUTS if seconds >= after), None)
    if pause is None:
        return 0
    window = audio[: _LONGEST_STRETCH * SAMPLE_RATE]
    options = VadOptions(min_silence_duration_ms=pause, speech_pad_ms=0)
    spans = get_speech_timestamps(window, options)
    if not spans:
        return len(window) - SAMPLE_RATE
    starts = [*(span["start"] for span in spans[1:]), len(window)]
    gaps = [(span["end"], start) for span, start in zip(spans, starts, strict=True)]
    middles = [
        (a + b) // 2
        for a, b in gaps
        if b - a >= pause * SAMPLE_RATE // 1000 and b > 6 * SAMPLE_RATE
    ]
    return int(middles[-1]) if middles else len(window) * (seconds >= _LONGEST_STRETCH)


def _say(said: Said) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(said) + b"\n")
    sys.stdout.buffer.flush()


def _read(jobs: "queue.SimpleQueue[Job]") -> None:
    """From the start, so that speech is taken in while the model loads."""
    try:
        for line in sys.stdin.buffer:
            jobs.put(msgspec.json.decode(line, type=Job))
    finally:
        os._exit(0)


def _transcribe(whisper: Any, jobs: "queue.SimpleQueue[Job]") -> None:
    import numpy

    clips: dict[int, _Clip] = {}
    hints: list[str] = []
    cut_point(numpy.zeros(_LONGEST_STRETCH * SAMPLE_RATE, "float32"))  # Loads the voice detector.
    looked_at = 0
    while True:
        while not jobs.empty() or not any(clip.has_ended for clip in clips.values()):
            job = jobs.get()
            hints = hints if job.hints is None else job.hints
            if job.drop:
                clips.pop(job.clip, None)
            elif job.audio or job.end:
                clip = clips.setdefault(job.clip, _Clip())
                clip.audio += job.audio
                clip.has_ended = job.end
                looked_at += len(job.audio)
            if jobs.empty() and clips and looked_at >= BYTES_PER_SECOND // 2:
                break
        looked_at, (number, clip) = 0, next(iter(clips.items()))
        audio = numpy.frombuffer(bytes(clip.audio), "<i2").astype("float32") / 32768
        if cut := len(audio) if clip.has_ended else cut_point(audio):
            clip.texts.append(whisper.transcribe(audio[:cut], hints))
            del clip.audio[: 2 * cut]
        if clip.has_ended:
            _say(Said(number, " ".join(filter(None, clips.pop(number).texts))))


def _main(action: str, settings: Settings) -> None:
    from fieldterm.voice import speech_model

    threading.Thread(target=_read, args=(jobs := queue.SimpleQueue[Job](),), daemon=True).start()
    name = speech_model.model_name(settings)
    if action == "download":
        speech_model.download(name, lambda megabytes: _say(Said(megabytes=megabytes)))
    elif folder := speech_model.find_model(name):
        _transcribe(speech_model.Whisper(folder, settings), jobs)
    else:
        advice = "`fieldterm transcribe --download` fetches it, on the machine with the microphone."
        _say(Said(error=f"The speech model {name} is not here. {advice}", missing_model=name))


if __name__ == "__main__":
    try:
        _main(sys.argv[1], msgspec.json.decode(sys.argv[2], type=Settings))
    except Exception as error:
        _say(Said(error=describe(error) if isinstance(error, FieldtermError) else repr(error)))
    os._exit(0)
