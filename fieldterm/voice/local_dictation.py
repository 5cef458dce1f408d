"""Dictation on this machine. Only this module opens the microphone, and it enforces the limit."""

import asyncio
from asyncio.subprocess import Process
from collections.abc import Callable, Coroutine
from contextlib import aclosing, suppress
from dataclasses import dataclass

import msgspec

from fieldterm.errors import FieldtermError
from fieldterm.logs import logger
from fieldterm.processes import kill_process, module_command, start_process
from fieldterm.settings import Settings
from fieldterm.voice import capture
from fieldterm.voice import messages as m
from fieldterm.voice.own_voice import ECHO_SECONDS, OWN_VOICE
from fieldterm.voice.transcriber import Job, Reply

_MAX_HINTS = 40
_MAX_HINT_CHARS = 40
_MAX_WAITING_CLIPS = 8
# People press the key on their last syllable, and some of it is still in the recorder.
_TAIL_SECONDS = 0.2
_OWN_VOICE_POLL_SECONDS = 0.03
# After an utterance, the microphone waits this long for the next `Listen`, so that no word is lost
# in reopening it. Any longer, and our own voice could come and go unnoticed in between.
_HANDOVER_SECONDS = ECHO_SECONDS
_MODEL_SIZES = {
    "small.en": "about 490 MB",
    "small": "about 490 MB",
    "large-v3-turbo": "about 1.6 GB",
}


def download_question(model: str) -> str:
    size = f" ({_MODEL_SIZES[model]})" if model in _MODEL_SIZES else ""
    return f"Download the speech model {model}{size} from Hugging Face?"


async def download(settings: Settings, on_megabytes: Callable[[int], None]) -> None:
    """Download the speech model in a child process. Cancelling this stops the download."""
    process = await _start_transcriber("download", settings)
    assert process.stdout
    try:
        async for line in process.stdout:
            reply = msgspec.json.decode(line, type=Reply)
            if reply.error:
                raise FieldtermError(reply.error)
            on_megabytes(reply.megabytes)
        if await process.wait():
            raise FieldtermError("The download stopped unexpectedly.")
    finally:
        await _stop_transcriber(process)


async def _start_transcriber(action: str, settings: Settings) -> Process:
    voice_settings = {
        name: getattr(settings, name) for name in settings.__struct_fields__ if "voice" in name
    }
    encoded = msgspec.json.encode(voice_settings).decode()
    return await start_process(module_command("fieldterm.voice.transcriber", action, encoded))


async def _stop_transcriber(process: Process) -> None:
    kill_process(process)
    await process.communicate()


@dataclass
class _Destination:
    """Where the open microphone's audio goes."""

    command: m.Start | m.Listen
    recorded_bytes: int = 0
    held_chunks: list[bytes] | None = None
    """Once the clip has ended, the audio that is kept for the next one."""


class LocalDictation:
    """Records clips from this machine's microphone, and has a child process transcribe them."""

    def __init__(
        self, settings: Settings, emit: m.Emit, on_microphone: Callable[[bool], None] | None = None
    ) -> None:
        """`on_microphone` gets True before the microphone opens, and False after it closes."""
        self._settings = settings
        self._emit = emit
        self._on_microphone = on_microphone or (lambda is_open: None)
        self._hints: list[str] = []
        self._pending_clips: list[int] = []
        """The clips that have no answer yet, oldest first."""
        self._recording: asyncio.Task[None] | None = None
        self._timeout: asyncio.Timeout | None = None
        self._destination = _Destination(m.Start(0))
        self._stop_requested = False
        self._jobs: asyncio.Queue[Job] = asyncio.Queue()
        self._transcribing: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self.transcriber: Process | None = None

    def send(self, command: m.Command) -> None:
        if isinstance(command, m.Start | m.Listen):
            self._start(command)
        elif isinstance(command, m.Hints):
            words = (" ".join(word.split())[:_MAX_HINT_CHARS] for word in command.words)
            self._hints = list(dict.fromkeys(filter(None, words)))[:_MAX_HINTS]
            if self._transcribing:
                self._jobs.put_nowait(Job(0, hints=self._hints))
        elif isinstance(command, m.Stop):
            self._stop()
        elif isinstance(command, m.Discard | m.EndConversation):
            self._discard()

    async def close(self) -> None:
        self._pending_clips = []
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(self, command: m.Start | m.Listen) -> None:
        clip = command.clip
        if clip in self._pending_clips or len(self._pending_clips) >= _MAX_WAITING_CLIPS:
            self._emit(m.Failed(clip, "Too many clips are waiting to be transcribed."))
            return
        if isinstance(command, m.Listen) and self._take_over_microphone(command):
            return
        self._stop()
        self._pending_clips.append(clip)
        if self._transcribing is None:
            self._jobs = asyncio.Queue()
            self._jobs.put_nowait(Job(0, hints=self._hints))
            self._transcribing = self._start_task(self._run_transcriber(self._jobs))
        self._stop_requested = False
        self._recording = self._start_task(self._record(command, self._recording))

    def _take_over_microphone(self, command: m.Listen) -> bool:
        """Go on from the end of the last utterance, if the microphone is still open."""
        chunks = self._destination.held_chunks
        if chunks is None or self._stop_requested or OWN_VOICE.is_audible:
            return False
        if not (self._transcribing and self._close_in(self._settings.voice_seconds)):
            return False
        self._pending_clips.append(command.clip)
        self._begin_clip(command)
        for chunk in chunks:
            self._pass_on(chunk)
        return True

    def _close_in(self, seconds: float) -> bool:
        """Set when the microphone closes. Returns False if it is closed or closing already."""
        if not self._timeout or self._timeout.expired():
            return False
        self._timeout.reschedule(asyncio.get_running_loop().time() + seconds)
        return True

    def _stop(self) -> None:
        self._stop_requested = True
        if self._timeout and not self._timeout.expired():
            deadline = asyncio.get_running_loop().time() + _TAIL_SECONDS
            self._timeout.reschedule(min(deadline, self._timeout.when() or deadline))

    def _discard(self) -> None:
        for clip in self._pending_clips:
            self._jobs.put_nowait(Job(clip, drop=True))
        self._pending_clips = []
        self._stop_requested = True
        self._close_in(0)

    def _start_task(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _should_record(self, clip: int) -> bool:
        """Whether the clip is still the newest, and has been neither stopped nor discarded."""
        return not self._stop_requested and self._pending_clips[-1:] == [clip]

    async def _record(
        self, command: m.Start | m.Listen, previous: asyncio.Task[None] | None
    ) -> None:
        """Record a clip, limited both by the clock and by the amount of audio."""
        while previous and not previous.done():  # The microphone is never opened twice at once.
            with suppress(asyncio.CancelledError):
                await asyncio.wait([previous])
        clip = command.clip
        while isinstance(command, m.Listen) and self._hears_own_voice and self._should_record(clip):
            await asyncio.sleep(_OWN_VOICE_POLL_SECONDS)
        if not self._should_record(clip):
            self._answer(m.Heard(clip, ""))
            return

        self._begin_clip(command)
        max_seconds = self._settings.voice_seconds
        at_limit = False
        self._on_microphone(True)
        try:
            async with (
                aclosing(capture.listen(self._settings.voice_recorder)) as chunks,
                asyncio.timeout(max_seconds) as self._timeout,
            ):
                async for chunk in chunks:
                    self._pass_on(chunk)
                    if self._destination.recorded_bytes >= max_seconds * m.BYTES_PER_SECOND:
                        at_limit = True
                        break
        except TimeoutError:  # Stopping and discarding also end a recording by its timeout.
            at_limit = self._should_record(self._destination.command.clip)
        except FieldtermError as error:
            self._timeout = None  # The answer may lead to a command, which must not reschedule it.
            self._answer(m.Failed(self._destination.command.clip, str(error)))
        finally:
            self._timeout = None
            self._on_microphone(False)
            if self._destination.held_chunks is None:
                clip = self._destination.command.clip
                self._jobs.put_nowait(Job(clip, end=True, drop=clip not in self._pending_clips))
                self._emit(m.Closed(clip, at_limit))
            self._destination.held_chunks = None

    def _begin_clip(self, command: m.Start | m.Listen) -> None:
        self._destination = _Destination(command)
        if isinstance(command, m.Listen):
            job = Job(command.clip, start=True, partials=True, silence=command.silence)
        else:
            job = Job(command.clip, start=True, partials=command.partials)
        self._jobs.put_nowait(job)

    def _pass_on(self, chunk: bytes) -> None:
        destination = self._destination
        if destination.held_chunks is not None:
            destination.held_chunks.append(chunk)
            return
        self._jobs.put_nowait(self._audio_job(destination.command, chunk))
        destination.recorded_bytes += len(chunk)
        seconds = round(destination.recorded_bytes / m.BYTES_PER_SECOND, 1)
        limit = self._settings.voice_seconds
        self._emit(m.Level(destination.command.clip, capture.loudness(chunk), seconds, limit))

    @property
    def _hears_own_voice(self) -> bool:
        return OWN_VOICE.is_audible and not self._settings.voice_headphones

    def _audio_job(self, command: m.Start | m.Listen, chunk: bytes) -> Job:
        # The talk key has just stopped our voice, and the person's first word follows at once.
        is_own_voice = (
            OWN_VOICE.is_playing if isinstance(command, m.Start) else OWN_VOICE.is_audible
        )
        if not is_own_voice:
            return Job(command.clip, chunk)
        audio = chunk if self._settings.voice_headphones else bytes(len(chunk))
        return Job(command.clip, audio, own_sentences=OWN_VOICE.recent_sentences)

    def _end_utterance(self, clip: int) -> None:
        """End the recording, if it is this clip's: the transcriber has found its end."""
        if self._should_record(clip) and self._close_in(_HANDOVER_SECONDS):
            self._destination.held_chunks = []
            self._emit(m.Closed(clip))

    async def _run_transcriber(self, jobs: asyncio.Queue[Job]) -> None:
        """Run the transcriber, and fail the pending clips if it ends. A new clip restarts it."""
        try:
            self.transcriber = await _start_transcriber("listen", self._settings)
        except OSError as error:
            logger().exception("The transcriber could not be started")
            failure = Reply(error=f"The transcriber could not be started: {error.strerror}")
        else:
            logger().info("The transcriber started")
            failure = await self._read_replies(self.transcriber, jobs)
            logger().warning("The transcriber ended with code %s", self.transcriber.returncode)
        self._transcribing = None
        for clip in list(self._pending_clips):
            self._answer(m.Failed(clip, failure.error, failure.missing_model))
        self._discard()

    async def _read_replies(self, process: Process, jobs: asyncio.Queue[Job]) -> Reply:
        """Pass on each clip's text until the process ends, and return the reason that it ended."""
        assert process.stdout
        failure = Reply(error="The transcriber stopped unexpectedly. Press the key to try again.")
        sending = self._start_task(_send_jobs(process, jobs))
        try:
            async for line in process.stdout:
                try:
                    reply = msgspec.json.decode(line, type=Reply)
                except msgspec.DecodeError:  # A library printed something of its own.
                    continue
                if reply.error:
                    failure = reply
                elif reply.text is not None:
                    self._end_utterance(reply.clip)
                    self._answer(m.Heard(reply.clip, reply.text))
                elif reply.clip not in self._pending_clips:
                    continue
                elif reply.speech_started:
                    self._emit(m.SpeechStarted(reply.clip))
                elif reply.partial is not None:
                    self._emit(m.Partial(reply.clip, reply.partial))
        finally:
            sending.cancel()
            await _stop_transcriber(process)
        return failure

    def _answer(self, event: m.Heard | m.Failed) -> None:
        if event.clip in self._pending_clips:
            self._pending_clips.remove(event.clip)
            self._emit(event)


async def _send_jobs(process: Process, jobs: asyncio.Queue[Job]) -> None:
    assert process.stdin
    with suppress(ConnectionError):
        while True:
            process.stdin.write(msgspec.json.encode(await jobs.get()) + b"\n")
            await process.stdin.drain()
