"""Connects a conversation by voice to the agent's chat on screen, the speaker and the engine."""

from collections.abc import Awaitable, Callable

from fieldterm.agent.decisions import Decision
from fieldterm.agent.types import AgentStatus, Approval, TurnResult
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.engine import protocol
from fieldterm.errors import FieldtermError
from fieldterm.screens.agent.live_chat import LiveChat
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.conversation import announcements
from fieldterm.screens.conversation.panel import ConversationPanel
from fieldterm.screens.conversation.state_machine import Conversation
from fieldterm.voice.messages import Failed

_UNDO_EDITS = "/undo-edits"


class VoiceControl:
    def __init__(
        self,
        screen: BaseScreen[None],
        live: LiveChat,
        run_turn: Callable[[str], Awaitable[TurnResult]],
        keep_as_draft: Callable[[str], None],
        on_key_hints_changed: Callable[[], None],
    ) -> None:
        self._screen = screen
        self._live = live
        self._run_turn = run_turn
        self._keep_as_draft = keep_as_draft
        self._on_key_hints_changed = on_key_hints_changed
        self.panel = ConversationPanel(id="conversation")
        self._conversation: Conversation | None = None
        """Exists only while the chat is on screen, and has been read to its end."""
        self._is_up_to_date = False
        self._should_start = False
        self._was_working = False

    @property
    def is_on(self) -> bool:
        return self._conversation is not None and self._conversation.is_on

    @property
    def key_hints(self) -> dict[str, str]:
        """The footer leaves out the keys that the conversation has taken over."""
        if self.panel.phase in ("hearing", "sending"):
            return dict.fromkeys(["agent.escape", "message.send", "app.talk"], "")
        return {"app.talk": ""} if self.panel.phase != "off" else {}

    # What the screen reports

    def toggle(self) -> None:
        if not self._is_up_to_date:  # Otherwise the whole chat would count as new.
            self._should_start = not self._should_start
            return
        conversation = self._connect()
        if conversation.is_on:
            conversation.end()
            return
        app = self._screen.app
        try:
            app.speech.talk_key.stop()
            conversation.start()
        except FieldtermError as error:
            app.show_message(str(error), "warning")
        else:
            app.send_speech_hints()
            app.speech.narrator.load_voice()

    def chat_updated(self) -> None:
        if not (self._is_up_to_date or self._screen.is_active):
            return
        self._is_up_to_date = True
        if self._should_start:
            self._should_start = False
            self.toggle()
        if self._conversation is None and self._screen.services.settings.speak_replies:
            self._connect()
            self._screen.app.speech.narrator.load_voice()
        if self._conversation and self._may_speak:
            self._conversation.chat_changed()
        is_working = bool(self._live.status.activity)
        if self.is_on and self._was_working and not is_working:
            self._screen.app.send_speech_hints()  # The reply may have brought new names.
        self._was_working = is_working

    def screen_hidden(self) -> None:
        """The microphone is never open without the panel that says so."""
        self._is_up_to_date = self._should_start = False
        if conversation := self._conversation:
            conversation.end()
            speech = self._screen.app.speech
            speech.on_change.remove(conversation.voice_changed)
            speech.narrator.stop()
            self._conversation = None

    def tick(self) -> None:
        if self._conversation and self._may_speak:
            self._conversation.tick()

    def draft_changed(self) -> None:
        if self._conversation and self._may_speak:
            self._conversation.keep_listening()

    def handle_talk_key(self) -> bool:
        """Each `handle_` method returns whether the conversation took the key."""
        if self._conversation and self.is_on:
            self._conversation.keep_listening()
        return self.is_on

    def handle_enter(self) -> bool:
        if self._conversation is None or self._conversation.phase not in ("hearing", "sending"):
            return False
        self._conversation.send_words()
        return True

    def handle_escape(self) -> bool:
        conversation = self._conversation
        if conversation is None:
            return False
        if conversation.phase in ("hearing", "sending"):
            conversation.cancel_words()
            return True
        if self._live.status.activity:
            return False
        if self._screen.app.speech.last_key_stopped_speech:
            return True
        was_on = conversation.is_on
        conversation.end()
        return was_on

    @property
    def _may_speak(self) -> bool:
        """A reply waits for a dictation to end, since the microphone ignores what it talks over."""
        return self.is_on or not self._screen.app.is_dictating

    def _connect(self) -> Conversation:
        if self._conversation is None:
            speech = self._screen.app.speech
            always_speaks = self._screen.services.settings.speak_replies
            self._conversation = Conversation(self, speech.narrator, speech.talk_key, always_speaks)
            speech.on_change.append(self._conversation.voice_changed)
        return self._conversation

    # What the conversation asks of its chat

    @property
    def tree(self) -> LogTree:
        return self._live.tree

    @property
    def status(self) -> AgentStatus:
        return self._live.status

    def send(self, text: str) -> None:
        async def send_or_keep() -> None:
            try:
                await self._run_turn(text)
            except FieldtermError as error:
                if not any(block.text == text for block in self._live.chat.branch()):
                    self.keep_as_draft(text)
                self._say(announcements.failure(str(error)))
                raise

        self._screen.start_worker(send_or_keep)

    def answer(self, approval: Approval, decision: Decision) -> None:
        request = protocol.Approve(approval.id, decision, self._live.box)
        self._screen.start_worker(lambda: self._screen.services.engine.call(request))

    def stop_turn(self) -> None:
        request = protocol.StopTurn(self._live.box)
        self._screen.start_worker(lambda: self._screen.services.engine.call(request))

    def undo_turn(self) -> None:
        async def rewind_and_undo_edits() -> None:
            try:
                rewound = await self._run_turn("/rewind")
                self._say("Took back the last request.")
                if _UNDO_EDITS in rewound.choices:
                    self._say((await self._run_turn(_UNDO_EDITS)).reply)
            except FieldtermError as error:
                self._say(str(error))
                raise

        self._screen.start_worker(rewind_and_undo_edits)

    def keep_as_draft(self, text: str) -> None:
        self._keep_as_draft(text)

    def report_failure(self, failure: Failed) -> None:
        self._screen.app.report_listening_failure(failure)

    def conversation_changed(self) -> None:
        if conversation := self._conversation:
            old_hints = self.key_hints
            self.panel.show(conversation.phase, conversation.words)
            if self.key_hints != old_hints:
                self._on_key_hints_changed()

    def _say(self, text: str) -> None:
        if self.is_on:
            self._screen.app.speech.narrator.say(text)
