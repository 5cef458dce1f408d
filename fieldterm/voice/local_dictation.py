"""Dictation on this machine. Only this module opens the microphone, and it enforces the limit."""

import asyncio
from asyncio.subprocess import Process
from collections.abc import Callable, Coroutine
from contextlib import aclosing, suppress

import msgspec

from fieldterm.errors import FieldtermError
from fieldterm.logs import logger
from fieldterm.processes import kill_process, module_command, start_process
from fieldterm.settings import Settings
from fieldterm.voice import capture
from fieldterm.voice import messages as m
from fieldterm.voice.own_voice import OWN_VOICE
from fieldterm.voice.transcriber import Job, Reply

_MAX_HINTS = 40
_MAX_HINT_CHARS = 40
_MAX_WAITING_CLIPS = 8
# People press the key on their last syllable, and some of it is still in the recorder.
_TAIL_SECONDS = 0.2
_OWN_VOICE_POLL_SECONDS = 0.03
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
        self._stop()
        self._pending_clips.append(clip)
        if self._transcribing is None:
            self._jobs = asyncio.Queue()
            self._jobs.put_nowait(Job(0, hints=self._hints))
            self._transcribing = self._start_task(self._run_transcriber(self._jobs))
        self._stop_requested = False
        self._recording = self._start_task(self._record(command, self._recording))

    def _stop(self) -> None:
        self._stop_requested = True
        if self._timeout and not self._timeout.expired():
            deadline = asyncio.get_running_loop().time() + _TAIL_SECONDS
            self._timeout.reschedule(min(deadline, self._timeout.when() or deadline))

    def _discard(self) -> None:
        for clip in self._pending_clips:
            self._jobs.put_nowait(Job(clip, drop=True))
        self._pending_clips = []
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(0)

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

        if isinstance(command, m.Listen):
            self._jobs.put_nowait(Job(clip, start=True, partials=True, silence=command.silence))
        else:
            self._jobs.put_nowait(Job(clip, start=True, partials=command.partials))
        max_seconds = self._settings.voice_seconds
        recorded_bytes = 0
        at_limit = False
        self._on_microphone(True)
        try:
            async with (
                aclosing(capture.listen(self._settings.voice_recorder)) as chunks,
                asyncio.timeout(max_seconds) as self._timeout,
            ):
                async for chunk in chunks:
                    self._jobs.put_nowait(self._audio_job(command, chunk))
                    recorded_bytes += len(chunk)
                    seconds = recorded_bytes / m.BYTES_PER_SECOND
                    loudness = capture.loudness(chunk)
                    self._emit(m.Level(clip, loudness, round(seconds, 1), max_seconds))
                    if seconds >= max_seconds:
                        at_limit = True
                        break
        except TimeoutError:  # Stopping and discarding also end a recording by its timeout.
            at_limit = self._should_record(clip)
        except FieldtermError as error:
            self._answer(m.Failed(clip, str(error)))
        finally:
            self._timeout = None
            self._on_microphone(False)
            self._jobs.put_nowait(Job(clip, end=True, drop=clip not in self._pending_clips))
            self._emit(m.Closed(clip, at_limit))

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

    async def _close_microphone(self, clip: int) -> None:
        """End the recording, if it is this clip's: the transcriber has found its end."""
        if self._recording and self._timeout and self._should_record(clip):
            self._stop_requested = True
            if not self._timeout.expired():
                self._timeout.reschedule(0)
            await asyncio.wait([self._recording])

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
                    await self._close_microphone(reply.clip)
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
