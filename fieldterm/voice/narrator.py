"""What the app speaks through: it takes Markdown, and keeps track of what is still to be heard."""

import asyncio
import itertools
from collections import deque
from collections.abc import Callable

from fieldterm.errors import FieldtermError
from fieldterm.voice import speech_messages as m
from fieldterm.voice.speakable import SentenceStream, sentences_of

# Enough to hide the delay of a link. The rest of a long text waits here.
_MAX_SENT_AHEAD = 4
_utterance_numbers = itertools.count(1)


class Narrator:
    """Sends sentences to a speaker in order. No method raises: failures go to `on_failure`."""

    def __init__(
        self,
        connect: Callable[[m.Emit], m.Speaker],
        on_change: Callable[[], None],
        on_failure: Callable[[m.SpeechFailed], None],
    ) -> None:
        """`on_change` is called whenever `is_speaking` changes, and `connect` at first use."""
        self._connect = connect
        self._on_change = on_change
        self._on_failure = on_failure
        self._speaker: m.Speaker | None = None
        self._stream = SentenceStream()
        self._unsent: deque[str] = deque()
        self._sent: deque[int] = deque()
        self._outcome: asyncio.Future[bool] | None = None
        """While speaking, whether all of it will have been heard."""
        self.was_interrupted = False
        """Whether the last speech was stopped or failed, here or on the speaker's machine."""

    @property
    def is_speaking(self) -> bool:
        return self._outcome is not None

    def load_voice(self) -> None:
        """Call this when speech is likely to follow, such as when a message is sent."""
        self._send(m.LoadVoice())

    def say(self, markdown: str) -> None:
        """Speak a whole text, after whatever is being spoken."""
        self.was_interrupted = False
        self._queue(sentences_of(markdown))

    def feed(self, markdown: str) -> None:
        """Add the next piece of a streaming text. Each sentence is spoken once it is complete."""
        self._queue(self._stream.feed(markdown))

    def finish(self) -> None:
        """End the streaming text, and speak what is left of it."""
        self._queue(self._stream.finish())

    def stop(self) -> None:
        """Fall silent at once, and forget the unfinished sentence of a streaming text."""
        self._stream = SentenceStream()
        if self.is_speaking:
            self._sent.clear()
            self._send(m.StopSpeech())
            self._end(was_heard=False)

    async def wait(self) -> bool:
        """Wait for silence. Returns False if the speech was stopped or failed."""
        if self._outcome:
            return await asyncio.shield(self._outcome)
        return not self.was_interrupted

    async def close(self) -> None:
        if self._speaker:
            await self._speaker.close()

    def _queue(self, sentences: list[str]) -> None:
        if not sentences:
            return
        self._unsent += sentences
        is_starting = not self.is_speaking
        if is_starting:
            self._outcome = asyncio.get_running_loop().create_future()
            self.was_interrupted = False
        self._send_ahead()
        if is_starting and self.is_speaking:
            self._on_change()

    def _send_ahead(self) -> None:
        while self._unsent and len(self._sent) < _MAX_SENT_AHEAD:
            number = next(_utterance_numbers)
            self._sent.append(number)
            self._send(m.Say(number, self._unsent.popleft()))

    def _send(self, command: m.Command) -> None:
        try:
            self._speaker = self._speaker or self._connect(self._on_event)
        except FieldtermError as error:
            if isinstance(command, m.Say):
                self._on_event(m.SpeechFailed(command.utterance, str(error)))
        else:
            self._speaker.send(command)

    def _on_event(self, event: m.Event) -> None:
        if event.utterance not in self._sent or isinstance(event, m.Speaking):
            return
        if isinstance(event, m.Spoken):
            self._sent.remove(event.utterance)
            self._send_ahead()
            if not self._sent:
                self._end(was_heard=True)
            return
        if self._speaker and event.utterance != self._sent[-1]:  # More was already on its way.
            self._speaker.send(m.StopSpeech())
        self._end(was_heard=False)
        if isinstance(event, m.SpeechFailed):
            self._on_failure(event)

    def _end(self, was_heard: bool) -> None:
        self._unsent.clear()
        self._sent.clear()
        self.was_interrupted = not was_heard
        if self._outcome:
            self._outcome.set_result(was_heard)
            self._outcome = None
            self._on_change()
