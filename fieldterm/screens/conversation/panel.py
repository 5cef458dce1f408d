"""The lines under the message field that show a conversation: its state, and the words heard."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Static

from fieldterm.screens.conversation.state_machine import Phase
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, key_hint

_MAX_SHOWN_CHARS = 200
_LABELS: dict[Phase, str] = {
    "off": "",
    "opening": "● opening the microphone…",
    "listening": "● listening",
    "hearing": "● hearing you",
    "sending": "● about to send",
    "speaking": "● speaking, then listening",
    "waiting": "○ the microphone is off for now",
}


class ConversationPanel(Vertical):
    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.phase: Phase = "off"
        self._shown_words = ""
        self._words = Static(id="heard")
        self._bar = Bar(self._bar_text, id=None, shaded=False)
        self.display = False

    def compose(self) -> ComposeResult:
        yield self._words
        yield self._bar

    def show(self, phase: Phase, words: str) -> None:
        if (phase, words) == (self.phase, self._shown_words):
            return
        self.phase = phase
        self._shown_words = words
        if len(words) > _MAX_SHOWN_CHARS:
            words = f"…{words[-_MAX_SHOWN_CHARS:]}"
        self._words.update(Text(words))
        self._words.display = bool(words)
        self.display = phase != "off"
        self._bar.redraw()

    def _bar_text(self, theme: ThemeStyles) -> BarText:
        key_label = self._bar.app.key_label
        hints = {}
        if self.phase == "sending":
            hints[key_label("message.send", "enter")] = "sends now"
        if self.phase in ("hearing", "sending"):
            hints[key_label("agent.escape", "escape")] = "cancels"
        elif self.phase == "speaking":
            hints[key_label("app.talk", "ctrl+t")] = "interrupts"
        hints[key_label("app.converse", "f9")] = "ends"
        right = Text().join(key_hint(name, label, theme) for name, label in hints.items())
        right.rstrip()
        style = theme.muted if self.phase == "waiting" else theme.error
        return Text(_LABELS[self.phase], style), right
