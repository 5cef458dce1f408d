"""Dictation on this machine. It alone opens the microphone, and it enforces the time limit."""

import asyncio
import subprocess
import sys
from asyncio.subprocess import Process
from collections.abc import Callable
from contextlib import aclosing, suppress

import msgspec

from fieldterm.errors import FieldtermError
from fieldterm.settings import Settings
from fieldterm.voice import capture
from fieldterm.voice import messages as m
from fieldterm.voice.transcriber import Job, Said

_MOST_HINTS, _LONGEST_HINT = 40, 40
_MOST_CLIPS = 8
# People press the key on their last syllable, and some of it is still in the recorder.
_TAIL_SECONDS = 0.2
_SIZES = {"small.en": "about 490 MB", "small": "about 490 MB", "large-v3-turbo": "about 1.6 GB"}


def download_question(model: str) -> str:
    size = f" ({_SIZES[model]})" if model in _SIZES else ""
    return f"Download the speech model {model}{size} from Hugging Face?"


async def download(settings: Settings, on_megabytes: Callable[[int], None]) -> None:
    """Cancelling stops it."""
    process = await _spawn("download", settings)
    assert process.stdout
    try:
        async for line in process.stdout:
            if (said := msgspec.json.decode(line, type=Said)).error:
                raise FieldtermError(said.error)
            on_megabytes(said.megabytes)
        if await process.wait():
            raise FieldtermError("The download stopped unexpectedly.")
    finally:
        await _end(process)


async def _spawn(action: str, settings: Settings) -> Process:
    own = {name: getattr(settings, name) for name in settings.__struct_fields__ if "voice" in name}
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "fieldterm.voice.transcriber"),
        *(action, msgspec.json.encode(own)),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


async def _end(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.communicate()


class LocalDictation:
    def __init__(
        self, settings: Settings, emit: m.Emit, on_microphone: Callable[[bool], None] | None = None
    ) -> None:
        """`on_microphone` hears before the microphone is opened, and after it is shut."""
        self._settings, self._emit = settings, emit
        self._on_microphone = on_microphone or (lambda is_open: None)
        self._hints: list[str] = []
        self._unanswered: list[int] = []
        self._recording: asyncio.Task[None] | None = None
        self._limit: asyncio.Timeout | None = None
        self._stop_asked = False
        self._jobs: asyncio.Queue[Job] = asyncio.Queue()
        self._transcribing: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self.transcriber: Process | None = None

    def send(self, command: m.Command) -> None:
        if isinstance(command, m.Start):
            self._start(command.clip)
        elif isinstance(command, m.Hints):
            words = (" ".join(word.split())[:_LONGEST_HINT] for word in command.words)
            self._hints = list(dict.fromkeys(filter(None, words)))[:_MOST_HINTS]
            if self._transcribing:
                self._jobs.put_nowait(Job(0, hints=self._hints))
        elif isinstance(command, m.Stop):
            self._stop()
        elif isinstance(command, m.Discard):
            self._discard()

    async def close(self) -> None:
        self._unanswered = []
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(self, clip: int) -> None:
        if clip in self._unanswered or len(self._unanswered) >= _MOST_CLIPS:
            self._emit(m.Failed(clip, "Too many clips are waiting to be transcribed."))
            return
        self._stop()
        self._unanswered.append(clip)
        if self._transcribing is None:
            self._jobs = asyncio.Queue()
            self._jobs.put_nowait(Job(0, hints=self._hints))
            self._transcribing = self._kept(asyncio.create_task(self._transcribe(self._jobs)))
        self._stop_asked = False
        self._recording = self._kept(asyncio.create_task(self._record(clip, self._recording)))

    def _stop(self) -> None:
        self._stop_asked = True
        if (limit := self._limit) and not limit.expired():
            soon = asyncio.get_running_loop().time() + _TAIL_SECONDS
            limit.reschedule(min(soon, limit.when() or soon))

    def _discard(self) -> None:
        clips, self._unanswered = self._unanswered, []
        for clip in clips:
            self._jobs.put_nowait(Job(clip, drop=True))
        if (limit := self._limit) and not limit.expired():
            limit.reschedule(0)

    def _kept(self, task: asyncio.Task[None]) -> asyncio.Task[None]:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _record(self, clip: int, earlier: asyncio.Task[None] | None) -> None:
        """The limit holds by the clock and by the amount of audio, whatever the recorder does."""
        most, size, at_limit = self._settings.voice_seconds, 0, False
        while earlier and not earlier.done():  # Never two microphones at once.
            with suppress(asyncio.CancelledError):
                await asyncio.wait([earlier])
        if clip not in self._unanswered[-1:] or self._stop_asked:
            self._answer(m.Heard(clip, ""))
            return
        self._on_microphone(True)
        try:
            async with (
                aclosing(capture.listen(self._settings.voice_recorder)) as pieces,
                asyncio.timeout(most) as self._limit,
            ):
                async for piece in pieces:
                    self._jobs.put_nowait(Job(clip, piece))
                    seconds = (size := size + len(piece)) / m.BYTES_PER_SECOND
                    self._emit(m.Level(clip, capture.loudness(piece), round(seconds, 1), most))
                    if at_limit := seconds >= most:
                        break
        except TimeoutError:
            at_limit = not self._stop_asked and clip in self._unanswered[-1:]
        except FieldtermError as error:
            self._answer(m.Failed(clip, str(error)))
        finally:
            self._limit = None
            self._on_microphone(False)
            self._jobs.put_nowait(Job(clip, end=True, drop=clip not in self._unanswered))
            self._emit(m.Closed(clip, at_limit))

    async def _transcribe(self, jobs: asyncio.Queue[Job]) -> None:
        """For as long as the process lives. The next recording starts another."""
        said = Said(error="The transcriber stopped unexpectedly. Press the key to try again.")
        try:
            self.transcriber = process = await _spawn("listen", self._settings)
        except OSError as error:
            said.error = f"The transcriber could not be started: {error.strerror}"
        else:
            assert process.stdout
            feeding = self._kept(asyncio.create_task(_feed(process, jobs)))
            try:
                async for line in process.stdout:
                    with suppress(msgspec.DecodeError):  # A library's chatter.
                        if (heard := msgspec.json.decode(line, type=Said)).error:
                            said = heard
                        elif heard.text is not None:
                            self._answer(m.Heard(heard.clip, heard.text))
            finally:
                feeding.cancel()
                await _end(process)
        self._transcribing = None
        for clip in list(self._unanswered):
            self._answer(m.Failed(clip, said.error, said.missing_model))
        self._discard()

    def _answer(self, event: m.Heard | m.Failed) -> None:
        if event.clip in self._unanswered:
            self._unanswered.remove(event.clip)
            self._emit(event)


async def _feed(process: Process, jobs: asyncio.Queue[Job]) -> None:
    assert process.stdin
    with suppress(ConnectionError):
        while True:
            process.stdin.write(msgspec.json.encode(await jobs.get()) + b"\n")
            await process.stdin.drain()
