"""`python -m fieldterm.voice.transcriber listen|download`: the process that holds the model.

It reads a `Job` from each line of stdin, and writes a `Reply` to each line of stdout. Audio is
never written to disk.
"""

import os
import queue
import sys
import threading
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from fieldterm.errors import FieldtermError
from fieldterm.logs import logger
from fieldterm.settings import Settings
from fieldterm.voice.messages import BYTES_PER_SECOND, SAMPLE_RATE

# Long speech is transcribed in segments while it goes on. Whisper takes as long over one second
# of audio as over thirty, so short segments would waste time.
_MIN_SEGMENT_SECONDS = 6
_MAX_SEGMENT_SECONDS = 28


class Job(Struct, omit_defaults=True):
    """Audio for a clip, the end of a clip, an order to drop it, or new hints."""

    clip: int
    audio: bytes = b""
    hints: list[str] | None = None
    end: bool = False
    drop: bool = False


class Reply(Struct, omit_defaults=True):
    """A clip's text, a download's progress, or an error."""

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
    """Return the sample at which to end a segment of this audio, or 0 to wait for more."""
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    seconds = len(audio) / SAMPLE_RATE
    if seconds < 8:
        return 0
    # As the segment nears its limit, a shorter pause is enough to end it.
    pause_ms = 100 if seconds >= 20 else 350
    window = audio[: _MAX_SEGMENT_SECONDS * SAMPLE_RATE]
    options = VadOptions(min_silence_duration_ms=pause_ms, speech_pad_ms=0)
    speech = get_speech_timestamps(window, options)
    if not speech:
        return len(window) - SAMPLE_RATE

    # Cut in the middle of the last pause that is long enough.
    pause_end = len(window)
    for span in reversed(speech):
        pause_start = span["end"]
        is_long_enough = pause_end - pause_start >= pause_ms * SAMPLE_RATE // 1000
        if is_long_enough and pause_end > _MIN_SEGMENT_SECONDS * SAMPLE_RATE:
            return int((pause_start + pause_end) // 2)
        pause_end = span["start"]
    return len(window) if seconds >= _MAX_SEGMENT_SECONDS else 0


def _send(reply: Reply) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(reply) + b"\n")
    sys.stdout.buffer.flush()


def _read_jobs(jobs: "queue.SimpleQueue[Job]") -> None:
    """Queue the jobs from stdin, even while the model loads, and exit when stdin closes."""
    try:
        for line in sys.stdin.buffer:
            jobs.put(msgspec.json.decode(line, type=Job))
    finally:
        os._exit(0)


class _Transcriber:
    """Collects the audio of clips, and transcribes them in order."""

    def __init__(self, whisper: Any, jobs: "queue.SimpleQueue[Job]") -> None:
        self._whisper = whisper
        self._jobs = jobs
        self._clips: dict[int, _Clip] = {}
        self._hints: list[str] = []

    def run(self) -> None:
        import numpy

        # This loads the voice detector before anyone is waiting for it.
        cut_point(numpy.zeros(_MAX_SEGMENT_SECONDS * SAMPLE_RATE, "float32"))
        while True:
            self._take_jobs()
            self._transcribe_oldest_clip()

    def _take_jobs(self) -> None:
        """Empty the queue, and wait until a clip has ended or half a second of audio is new."""
        new_bytes = 0
        while not self._jobs.empty() or not any(clip.has_ended for clip in self._clips.values()):
            job = self._jobs.get()
            if job.hints is not None:
                self._hints = job.hints
            if job.drop:
                self._clips.pop(job.clip, None)
            elif job.audio or job.end:
                clip = self._clips.setdefault(job.clip, _Clip())
                clip.audio += job.audio
                clip.has_ended = job.end
                new_bytes += len(job.audio)
            if self._jobs.empty() and self._clips and new_bytes >= BYTES_PER_SECOND // 2:
                return

    def _transcribe_oldest_clip(self) -> None:
        import numpy

        number, clip = next(iter(self._clips.items()))
        audio = numpy.frombuffer(bytes(clip.audio), "<i2").astype("float32") / 32768
        samples = len(audio) if clip.has_ended else cut_point(audio)
        if samples:
            clip.texts.append(self._whisper.transcribe(audio[:samples], self._hints))
            del clip.audio[: 2 * samples]
        if clip.has_ended:
            del self._clips[number]
            _send(Reply(number, " ".join(text for text in clip.texts if text)))


def _main(action: str, settings: Settings) -> None:
    from fieldterm.voice import speech_model

    jobs = queue.SimpleQueue[Job]()
    threading.Thread(target=_read_jobs, args=(jobs,), daemon=True).start()
    name = speech_model.model_name(settings)
    if action == "download":
        speech_model.download(name, lambda megabytes: _send(Reply(megabytes=megabytes)))
    elif folder := speech_model.find_model(name):
        _Transcriber(speech_model.Whisper(folder, settings), jobs).run()
    else:
        advice = "`fieldterm transcribe --download` fetches it, on the machine with the microphone."
        _send(Reply(error=f"The speech model {name} is not here. {advice}", missing_model=name))


if __name__ == "__main__":
    try:
        _main(sys.argv[1], msgspec.json.decode(sys.argv[2], type=Settings))
    except FieldtermError as error:
        _send(Reply(error=str(error)))
    except Exception as error:
        logger().exception("The transcriber failed")
        _send(Reply(error=repr(error)))
    os._exit(0)
