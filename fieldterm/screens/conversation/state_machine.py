"""Decides when to speak, when to listen, and what the person's words do. It draws nothing."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from fieldterm.agent.decisions import APPROVING, Decision
from fieldterm.agent.types import AgentStatus, Approval
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.chatlog.text import one_line
from fieldterm.screens.conversation import announcements
from fieldterm.screens.conversation.reply_reader import (
    ReplyReader,
    Voice,
    last_reply,
    latest_tool_family,
)
from fieldterm.screens.conversation.utterances import (
    Command,
    parse_answer,
    parse_command,
    parse_option,
)
from fieldterm.voice import messages as m
from fieldterm.voice.own_voice import ECHO_SECONDS

CANCEL_SECONDS = 1.5
"""How long finished words wait to be cancelled or added to."""
SILENCE_SECONDS = 10.0
"""A conversation ends after this much silence, once it is the person's turn."""
WORKING_SILENCE_SECONDS = 60.0
"""While the agent works, the microphone closes after this much silence, until it is needed."""
FIRST_PROGRESS_SECONDS = 12.0
_MAX_PROGRESS_SECONDS = 60.0
_MIN_LISTEN_SECONDS = 1.0
_MAX_UNCLEAR_ANSWERS = 3
_MAX_HEARD_CHARS = 100_000

Phase = Literal["off", "opening", "listening", "hearing", "sending", "speaking", "waiting"]


class Microphone(Protocol):
    def listen(self, on_event: m.Emit, silence: float) -> object: ...

    def stop_listening(self, end_conversation: bool = False) -> None: ...


class Chat(Protocol):
    """The chat that the conversation is with."""

    @property
    def tree(self) -> LogTree: ...

    @property
    def status(self) -> AgentStatus: ...

    def send(self, text: str) -> None: ...

    def answer(self, approval: Approval, decision: Decision) -> None: ...

    def stop_turn(self) -> None: ...

    def undo_turn(self) -> None: ...

    def keep_as_draft(self, text: str) -> None:
        """Put words that were not sent into the message field."""

    def report_failure(self, failure: m.Failed) -> None: ...

    def conversation_changed(self) -> None: ...


@dataclass
class _Utterance:
    """What the person is saying. It may span several clips."""

    approval: Approval | None
    """The approval that had been asked when they began. They can be answering no other."""
    heard_whole_request: bool
    words: str = ""
    partial: str = ""
    is_speaking: bool = True
    is_cut_off: bool = False


class Conversation:
    def __init__(
        self,
        chat: Chat,
        voice: Voice,
        microphone: Microphone,
        always_speaks: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """With `always_speaks`, replies are spoken outside conversation mode too."""
        self._chat = chat
        self._voice = voice
        self._microphone = microphone
        self._always_speaks = always_speaks
        self._clock = clock
        self._reader = ReplyReader(voice)
        self._reader.skip_to_end(chat.tree)
        self.is_on = False
        self._is_listening = False
        self._is_microphone_open = False
        self._echo_ends = 0.0
        self._utterance: _Utterance | None = None
        self._asked: Approval | None = None
        self._unclear_answers = 0
        self._has_reminded = False
        self._was_working = False
        self._listening_since = clock()
        """When the person last spoke, or it became their turn."""
        self._quiet_since = clock()
        self._progress_seconds = FIRST_PROGRESS_SECONDS

    @property
    def phase(self) -> Phase:
        if self._utterance:
            return "hearing" if self._utterance.is_speaking else "sending"
        if not self.is_on:
            return "off"
        if self._voice.is_speaking:
            return "speaking"
        if not self._is_listening:
            return "waiting"
        return "listening" if self._is_microphone_open else "opening"

    @property
    def words(self) -> str:
        """What has been heard and not yet sent."""
        utterance = self._utterance
        return f"{utterance.words} {utterance.partial}".strip() if utterance else ""

    # The person's keys

    def start(self) -> None:
        """Raises FieldtermError if there is no way to reach a microphone."""
        self._listen(SILENCE_SECONDS)
        self.is_on = True
        self._listening_since = self._quiet_since = self._clock()
        self._asked = None
        self._reader.skip_to_end(self._chat.tree)
        self.chat_changed()

    def end(self) -> None:
        """Close the microphone. Words that were not sent are kept as a draft."""
        if self.is_on:
            self.is_on = False
            self._is_listening = self._is_microphone_open = False
            self._microphone.stop_listening(end_conversation=True)
            if words := self.words:
                self._chat.keep_as_draft(words)
            self._utterance = None
            self._chat.conversation_changed()

    def cancel_words(self) -> None:
        if self._utterance:
            self._stop_listening()
            self._finish_utterance()

    def send_words(self) -> None:
        """Do not wait out the moment to cancel."""
        if self._utterance and not self._utterance.is_speaking:
            self._stop_listening()
            self._act_on(self._utterance)

    def keep_listening(self) -> None:
        """Count the silence from now, and open the microphone if a long turn has closed it."""
        self._listening_since = self._clock()
        self.chat_changed()

    # Events

    def chat_changed(self) -> None:
        if not (self.is_on or self._always_speaks) or self._utterance:
            return  # Never talk over the person. This is called again when they have finished.
        self._reader.read_new(self._chat.tree)
        approval = self._chat.status.approval
        if approval != self._asked:
            self._asked = approval
            self._unclear_answers = 0
            self._has_reminded = False
            self._reader.is_muted = False
            self._listening_since = self._clock()
            if approval:
                self._voice.say(announcements.approval_request(approval))
        if self._is_working != self._was_working:
            self._was_working = self._is_working
            self._listening_since = self._quiet_since = self._clock()
            self._progress_seconds = FIRST_PROGRESS_SECONDS
        self._listen_if_due()
        self._chat.conversation_changed()

    def voice_changed(self) -> None:
        if not self._voice.is_speaking:
            self._quiet_since = self._clock()
            self._is_microphone_open = False  # It ignores the echo of our voice for a moment.
            self._echo_ends = self._clock() + ECHO_SECONDS
            if self._voice.was_interrupted:
                self._reader.is_muted = True
            if not self._is_working:
                self._listening_since = self._clock()
        self._chat.conversation_changed()

    def tick(self) -> None:
        """Call this about once a second during a turn. A long silence gets a word of progress."""
        is_wanted = (self.is_on or self._always_speaks) and not self._reader.is_muted
        is_quiet = not (self._voice.is_speaking or self._utterance)
        is_due = self._clock() - self._quiet_since >= self._progress_seconds
        if is_wanted and is_quiet and is_due and self._is_working:
            self._quiet_since = self._clock()
            self._progress_seconds = min(2 * self._progress_seconds, _MAX_PROGRESS_SECONDS)
            self._voice.say(announcements.progress(latest_tool_family(self._chat.tree)))

    def _on_microphone_event(self, event: m.Event) -> None:
        if isinstance(event, m.Level):
            if self._is_microphone_open or self._clock() < self._echo_ends:
                return
            self._is_microphone_open = True
        elif isinstance(event, m.SpeechStarted):
            self._begin_speaking()
        elif isinstance(event, m.Partial):
            self._begin_speaking().partial = one_line(event.text, _MAX_HEARD_CHARS)
        elif isinstance(event, m.Closed):
            if event.at_limit and self._utterance:
                self._utterance.is_cut_off = True
        elif isinstance(event, m.Heard):
            self._is_listening = self._is_microphone_open = False
            self._on_heard(one_line(event.text, _MAX_HEARD_CHARS))
        else:
            self.end()
            self._chat.report_failure(event)
        self._chat.conversation_changed()

    # Listening

    @property
    def _is_working(self) -> bool:
        status = self._chat.status
        return bool(status.activity or status.awaiting) and not status.approval

    def _listen(self, silence: float) -> None:
        self._microphone.listen(self._on_microphone_event, silence)
        self._is_listening = True

    def _stop_listening(self) -> None:
        if self._is_listening:
            self._microphone.stop_listening()
        self._is_listening = self._is_microphone_open = False

    def _listen_if_due(self) -> None:
        if not self.is_on:
            return
        if self._asked and self._asked.secret:  # A secret must not be transcribed.
            self._stop_listening()
            return
        if self._is_listening:
            return
        limit = WORKING_SILENCE_SECONDS if self._is_working else SILENCE_SECONDS
        seconds_left = limit - (self._clock() - self._listening_since)
        if self._voice.is_speaking and not self._is_working:
            seconds_left = limit
        if seconds_left >= _MIN_LISTEN_SECONDS:
            self._listen(min(seconds_left, SILENCE_SECONDS))
        elif self._asked and not self._has_reminded:  # A quick answer is easily missed.
            self._has_reminded = True
            self._listening_since = self._clock()
            self._voice.say(announcements.approval_request(self._asked))
            self._listen(SILENCE_SECONDS)
        elif not self._is_working:
            self._end_aloud("Microphone off.")

    def _begin_speaking(self) -> _Utterance:
        if self._utterance is None:
            self._utterance = _Utterance(self._asked, not self._voice.is_speaking)
            self._voice.stop()
        self._utterance.is_speaking = True
        return self._utterance

    def _on_heard(self, text: str) -> None:
        if not text and not (self._utterance and self._utterance.words):
            # Noise is not the person speaking, so it does not keep the microphone open.
            noise, self._utterance = self._utterance, None
            if noise and not noise.heard_whole_request and self._asked:
                self._ask_again(self._asked, "Once more.")
            self.chat_changed()
            return

        utterance = self._begin_speaking()
        utterance.partial = ""
        utterance.is_speaking = False
        command = parse_command(text)
        if command == "cancel" or (command == "stop" and utterance.words):
            self._voice.say("Cancelled.")
            self._finish_utterance()
            return
        utterance.words = f"{utterance.words} {text}".strip()
        if utterance.is_cut_off:
            self._end_aloud("That reached the time limit. It is in the message field.")
        elif not text or parse_command(utterance.words) in ("stop", "repeat", "end"):
            self._act_on(utterance)
        else:
            self._listen(CANCEL_SECONDS)

    def _finish_utterance(self) -> None:
        self._utterance = None
        self._listening_since = self._clock()
        self.chat_changed()

    def _end_aloud(self, text: str) -> None:
        self.end()
        self._voice.say(text)

    # Acting on words

    def _act_on(self, utterance: _Utterance) -> None:
        self._utterance = None
        if command := parse_command(utterance.words):
            self._run_command(command)
        elif utterance.approval:
            self._answer(utterance.approval, utterance)
        else:
            # Neither speech nor the model's text for an option gets to be a slash command.
            number = parse_option(utterance.words, self._chat.tree.choices)
            self._chat.send(str(number) if number else utterance.words.lstrip("/ "))
        self._finish_utterance()

    def _run_command(self, command: Command) -> None:
        status = self._chat.status
        if command == "stop":
            self._reader.is_muted = True
            if status.activity:
                self._chat.stop_turn()
                self._voice.say("Stopped.")
        elif command == "repeat" and self._asked:
            self._voice.say(announcements.approval_request(self._asked))
        elif command == "repeat":
            self._voice.say(last_reply(self._chat.tree) or "There is no reply yet.")
        elif command == "undo" and status.activity:
            self._voice.say("The turn is still going. Say stop first.")
        elif command == "undo":
            self._chat.undo_turn()
        elif command == "end":
            self._end_aloud("Microphone off.")

    def _answer(self, approval: Approval, utterance: _Utterance) -> None:
        if approval != self._chat.status.approval:
            return  # It was answered in another way meanwhile.
        answer = parse_answer(utterance.words, approval)
        if answer is None:
            self._ask_again(approval, "I did not get a yes or a no.")
        elif answer.decision in APPROVING and approval.is_critical:
            self._voice.say(announcements.NEEDS_KEY)
        elif answer.decision == "always":
            self._voice.say(announcements.LASTING_NEEDS_KEY)
        elif answer.decision in APPROVING and not utterance.heard_whole_request:
            self._ask_again(approval, "Hear all of it first.")
        else:
            if answer.reason:
                self._chat.send(answer.reason.lstrip("/ "))
            self._chat.answer(approval, answer.decision)

    def _ask_again(self, approval: Approval, why: str) -> None:
        self._unclear_answers += 1
        if self._unclear_answers < _MAX_UNCLEAR_ANSWERS:
            self._voice.say(f"{why} {announcements.approval_request(approval)}")
        else:  # It may be a radio, or talk that is not meant for us.
            self._end_aloud("Nothing was approved. Answer with a key. Microphone off.")
