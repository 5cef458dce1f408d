"""Small questions asked at the foot of the screen, with what they are about still in view."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Generic, NamedTuple, TypeVar, cast

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from fieldterm.chatlog.text import one_line, visible
from fieldterm.screens.base import BaseScreen
from fieldterm.screens.ink import Ink
from fieldterm.screens.keys import key
from fieldterm.screens.widgets.bars import Bar
from fieldterm.screens.widgets.canvas import spread
from fieldterm.screens.widgets.query_input import QueryInput
from fieldterm.screens.widgets.row_list import RowList

Answer = TypeVar("Answer")
_CHOICES_SHOWN = 10


class Dialog(BaseScreen[Answer | None], ModalScreen[Answer | None]):
    CSS_PATH = Path(__file__).with_name("dialogs.tcss")  # Subclasses are in other folders.
    BINDINGS: ClassVar[list[BindingType]] = [key("escape", "dialog.cancel", "Cancel")]

    def on_mount(self) -> None:
        self.app.clear_notifications()  # They would lie over the question.

    def heading(self, title: str, keys: str) -> Bar:
        def ends(ink: Ink) -> tuple[Text, Text]:
            return Text(one_line(title, 200), ink.lens + ink.strong), Text(keys, ink.muted)

        return Bar(ends, id="heading")

    def answer(self, value: Answer | None) -> None:
        if self.is_active:  # Two quick keys must not close the screen below as well.
            self.dismiss(value)

    def action_cancel(self) -> None:
        self.answer(None)


class Prompt(Dialog[str]):
    AUTO_FOCUS = "Input"

    def __init__(self, title: str, placeholder: str = "", value: str = "") -> None:
        super().__init__()
        self._title = title
        self._input = Input(value, placeholder)
        self._input.cursor_blink = False

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog"):
            yield self.heading(self._title, "enter  ok   esc  cancel")
            yield self._input

    def on_input_submitted(self) -> None:
        self.answer(self._input.value.strip())


class Choice(NamedTuple, Generic[Answer]):
    value: Answer
    label: str
    detail: str = ""


class Picker(Dialog[Answer]):
    """A list to choose from. Typing narrows it, forgiving slips."""

    AUTO_FOCUS = "Input"

    def __init__(
        self,
        title: str,
        choices: Sequence[Choice[Answer]],
        problems: Sequence[str] = (),
        alarming: bool = True,
        takes_text: bool = False,
    ) -> None:
        """With `takes_text`, several typed words are themselves the answer."""
        self._takes_text = takes_text
        super().__init__(classes="" if alarming else "-calm")
        self._title, self._choices, self._problems = title, choices, problems
        self.list: RowList[Choice[Answer]] = RowList(choice_line, id="choices")
        self.list.items, self.list.can_focus = choices, False
        self.list.styles.height = min(len(choices), _CHOICES_SHOWN)

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog"):
            yield self.heading(self._title, "enter  choose   esc  cancel")
            if self._problems:
                with VerticalScroll(id="reasons"):
                    yield Static(Text(visible("\n".join(self._problems))))
            yield self.list
            yield QueryInput(
                self.list,
                id="narrow",
                placeholder="or type, or say, a sentence"
                if self._takes_text
                else "type to narrow the list",
            )

    def on_input_changed(self, event: Input.Changed) -> None:
        from fieldterm.screens.fuzzy import fuzzy_filter

        if self._takes_text and " " in (typed := event.value.strip()):
            self.list.show([Choice(cast(Answer, typed), typed)])
            return
        self.list.show(fuzzy_filter(self._choices, event.value, lambda c: f"{c.label} {c.detail}"))

    def on_input_submitted(self) -> None:
        if choice := self.list.selected:
            self.answer(choice.value)


def choice_line(choice: Choice[Answer], width: int, ink: Ink) -> list[Text]:
    detail = Text(one_line(choice.detail, max(10, width * 2 // 3)), ink.muted)
    return [spread(Text(one_line(choice.label, width)), detail, width)]
