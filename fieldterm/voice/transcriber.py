"""`python -m fieldterm.voice.transcriber listen|download`: the process that holds the model.

It reads a `Job` from each line of stdin, and writes a `Reply` to each line of stdout. Audio is
never written to disk.
"""

import os
import queue
import sys
import threading
from collections import deque
from collections.abc import Callable

import msgspec
from msgspec import Struct

from fieldterm.errors import FieldtermError
from fieldterm.logs import logger
from fieldterm.settings import Settings
from fieldterm.voice.clip import Clip, SpeechModel
from fieldterm.voice.messages import BYTES_PER_SECOND


class Job(Struct, omit_defaults=True):
    """The start of a clip, audio for it, its end, an order to drop it, or new hints."""

    clip: int
    audio: bytes = b""
    hints: list[str] | None = None
    end: bool = False
    drop: bool = False
    start: bool = False
    partials: bool = False
    silence: float | None = None
    """With `start`: the clip ends with the person's utterance, or after this long without one."""
    own_sentences: list[str] = []
    """With `audio`: what we were saying aloud."""


class Reply(Struct, omit_defaults=True):
    """News of a clip, a download's progress, or an error."""

    clip: int = 0
    text: str | None = None
    partial: str | None = None
    speech_started: bool = False
    megabytes: int = 0
    error: str = ""
    missing_model: str = ""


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


class Transcriber:
    """Transcribes clips in order. It takes all the waiting audio first, so it never lags far."""

    def __init__(self, model: SpeechModel, send: Callable[[Reply], None]) -> None:
        self._model = model
        self._send = send
        self._hints: list[str] = []
        self._clips: dict[int, tuple[Clip, deque[Job]]] = {}
        self._announced_clip = 0
        self._last_partial = (0, "")

    def take(self, job: Job) -> None:
        if job.hints is not None:
            self._hints = job.hints
        elif job.start:
            self._clips[job.clip] = Clip(self._model, job.partials, job.silence), deque()
        elif job.drop:
            self._clips.pop(job.clip, None)
        elif job.clip in self._clips:
            self._clips[job.clip][1].append(job)

    @property
    def has_work(self) -> bool:
        return any(jobs or not clip.wants_audio for clip, jobs in list(self._clips.values())[:1])

    def work(self) -> None:
        """Advance the oldest clip."""
        number, (clip, jobs) = next(iter(self._clips.items()))
        while jobs and clip.wants_audio:
            job = jobs.popleft()
            if job.end:
                clip.end()
            else:
                clip.add(job.audio, job.own_sentences)
        self._announce_speech(number, clip)
        clip.advance(self._hints)
        self._announce_speech(number, clip)
        if clip.is_done:
            del self._clips[number]
            self._send(Reply(number, clip.text))
        elif clip.partials and clip.text and self._last_partial != (number, clip.text):
            self._last_partial = (number, clip.text)
            self._send(Reply(number, partial=clip.text))

    def _announce_speech(self, number: int, clip: Clip) -> None:
        if clip.is_person_speaking and self._announced_clip != number:
            self._announced_clip = number
            self._send(Reply(number, speech_started=True))


def _transcribe_forever(model: SpeechModel, jobs: "queue.SimpleQueue[Job]") -> None:
    # This loads the voice detector before anyone is waiting for it.
    Clip(model, partials=False, silence=None).add(bytes(BYTES_PER_SECOND), [])
    transcriber = Transcriber(model, _send)
    while True:
        while not jobs.empty() or not transcriber.has_work:
            transcriber.take(jobs.get())
        transcriber.work()


def _main(action: str, settings: Settings) -> None:
    from fieldterm.voice import speech_model

    jobs = queue.SimpleQueue[Job]()
    threading.Thread(target=_read_jobs, args=(jobs,), daemon=True).start()
    name = speech_model.model_name(settings)
    if action == "download":
        speech_model.download(name, lambda megabytes: _send(Reply(megabytes=megabytes)))
    elif folder := speech_model.find_model(name):
        _transcribe_forever(speech_model.Whisper(folder, settings), jobs)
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
