"""The line in which the user answers a box's `input()`, or talks to its debugger."""

from collections.abc import Mapping
from typing import cast

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Input

from fieldterm.chatlog.text import one_line
from fieldterm.engine import protocol
from fieldterm.engine.protocol import Box, Question
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, key_hint

ANSWERED_BY_APP = "app"


class InputBar(Vertical):
    """It keeps the focus between the questions of one run, so that no key becomes a command."""

    def __init__(self) -> None:
        super().__init__(id="question")
        self.input = Input(id="answer", select_on_focus=False)
        self.input.cursor_blink = False
        self.question: Question | None = None
        self._asking_box: Box | None = None
        """The box that asked last, for as long as that run lasts."""
        self.display = False

    @property
    def is_needed(self) -> bool:
        has_focus = self.screen.focused is self.input
        return self.question is not None or (has_focus and self._asking_box is not None)

    def compose(self) -> ComposeResult:
        yield Bar(self._heading, id="question-heading")
        yield self.input

    def follow(self, boxes: Mapping[str, Box]) -> Question | None:
        """Take in the boxes' state. Returns their question if it is new."""
        previous = self.question
        self.question = next((box.question for box in boxes.values() if box.question), None)
        if self.question:
            self._asking_box = boxes[self.question.box]
            if self.input.password and not self.question.hidden:
                self.input.clear()
            self.input.password = self.question.hidden
        elif self._asking_box:
            box = boxes.get(self._asking_box.id)
            if box is None or box.state != "running":
                self._asking_box = None
                self.input.clear()
        return self.question if self.question != previous else None

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if self.question is None:
            return
        request = protocol.AnswerQuestion(self.question.id, event.value)
        self.input.clear()
        app = cast(BaseApp, self.app)
        app.start_worker(self, lambda: app.services.engine.call(request))

    def _heading(self, theme: ThemeStyles) -> BarText:
        name = one_line(self._asking_box.name, 30) if self._asking_box else ""
        if self.question is None:
            return Text(f"{name} is running", theme.muted), Text()
        prompt = self.question.prompt.strip().rpartition("\n")[2]
        left = Text.assemble(
            (f"{name} asks  ", theme.warning), (one_line(prompt, 200), theme.strong)
        )
        if self.screen.focused is self.input:
            return left, key_hint("enter", "answer", theme)
        return left, Text()
