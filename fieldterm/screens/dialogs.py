"""Small questions asked at the foot of the screen, with what they are about still in view."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Generic, NamedTuple, TypeVar, cast

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from fieldterm.agent.decisions import parse_decision
from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.errors import FieldtermError, describe
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.typeahead import TypeaheadGuard
from fieldterm.screens.widgets.bars import Bar, key_hint
from fieldterm.screens.widgets.canvas import spread
from fieldterm.screens.widgets.query_input import QueryInput
from fieldterm.screens.widgets.row_list import RowList

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp

Answer = TypeVar("Answer")
_CHOICES_SHOWN = 10


class Dialog(BaseScreen[Answer | None], ModalScreen[Answer | None]):
    CSS_PATH = Path(__file__).with_name("dialogs.tcss")  # Subclasses are in other folders.
    BINDINGS: ClassVar[list[BindingType]] = [key("escape", "dialog.cancel", "Cancel")]

    def on_mount(self) -> None:
        self.app.clear_notifications()  # They would lie over the question.

    def heading(self, title: str, keys: Mapping[str, str], cancel: str = "cancel") -> Bar:
        """`keys` says what each does, by its name."""
        named = {**keys, self.app.key_for("dialog.cancel", "escape"): cancel}

        def ends(ink: ThemeStyles) -> tuple[Text, Text]:
            hints = Text().join(key_hint(name, words, ink) for name, words in named.items())
            hints.rstrip()
            left = Text(one_line(title, 200), ink.strong)
            fits = left.cell_len + hints.cell_len + 4 <= self.app.size.width
            return left, hints if fits else Text()  # The question matters more.

        return Bar(ends, id="heading")

    def answer(self, value: Answer | None) -> None:
        if self.is_active:  # Two quick keys must not close the screen below as well.
            self.dismiss(value)

    def action_cancel(self) -> None:
        self.answer(None)


class Prompt(Dialog[str]):
    AUTO_FOCUS = "Input"

    def __init__(
        self, title: str, placeholder: str = "", value: str = "", problem: str = ""
    ) -> None:
        super().__init__()
        self._title, self._problem = title, problem
        self._input = Input(value, placeholder, select_on_focus=not problem)
        self._input.cursor_blink = False

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog"):
            yield self.heading(self._title, {"enter": "ok"})
            if self._problem:
                yield Static(Text(escape_controls(self._problem[:600])), id="problems")
            yield self._input

    def on_input_submitted(self) -> None:
        self.answer(self._input.value.strip())


async def ask_until_accepted(
    app: "FieldtermApp",
    title: str,
    use: Callable[[str], Awaitable[Answer]],
    placeholder: str = "",
    value: str = "",
    may_be_empty: bool = False,
) -> Answer | None:
    """If `use` refuses what was typed, it is offered again to be mended, under the reason."""
    problem = ""
    while True:
        typed = await app.push_screen_wait(Prompt(title, placeholder, value, problem))
        if typed is None or not (typed or may_be_empty):
            return None
        try:
            return await use(typed)
        except (FieldtermError, OSError) as error:
            value, problem = typed, describe(error)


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
        self._takes_text, self._followed = takes_text, ""
        super().__init__(classes="" if alarming else "-calm")
        self._title, self._choices, self._problems = title, choices, problems
        self.list: RowList[Choice[Answer]] = RowList(choice_line, id="choices")
        self.list.items, self.list.can_focus = choices, False
        self.list.when_empty = Text("Nothing matches.")
        self.list.styles.height = min(len(choices), _CHOICES_SHOWN)
        hint = "or type, or say, a sentence" if takes_text else "type to narrow the list"
        self.input = QueryInput(self.list, id="narrow", placeholder=hint)

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog"):
            yield self.heading(self._title, {"enter": "choose"})
            if self._problems:
                with VerticalScroll(id="reasons"):
                    yield Static(Text(escape_controls("\n".join(self._problems))))
            yield self.list
            yield self.input

    def on_input_changed(self) -> None:
        self._follow_input()

    def on_input_submitted(self) -> None:
        self._submit()

    def _follow_input(self) -> None:
        """Select by what has been typed, if that has changed."""
        if self.input.value != self._followed:
            self._followed = self.input.value
            self._select(self._followed.strip())

    def _select(self, typed: str) -> None:
        from fieldterm.screens.fuzzy import fuzzy_filter

        if self._takes_text and " " in typed:
            self.list.show([Choice(cast(Answer, typed), typed)])
        else:
            self.list.show(fuzzy_filter(self._choices, typed, lambda c: f"{c.label} {c.detail}"))

    def _submit(self) -> None:
        if self.is_dictating:
            self.app.dictating.finish_then(self.input, self._submit)
            return
        self._follow_input()
        if (choice := self.list.selected) and self._accepts(choice):
            self.answer(choice.value)

    def _accepts(self, choice: Choice[Answer]) -> bool:
        return True


class Consent(Picker[Answer]):
    """A question that only a deliberate yes may pass. The choice with a false value refuses.

    The refusal is selected at first. A plain yes selects the first of the other choices, and any
    other words select the refusal: by likeness, "no" would select "Yes, and do not ask again".
    """

    def __init__(
        self, title: str, choices: Sequence[Choice[Answer]], reasons: Sequence[str] = ()
    ) -> None:
        super().__init__(title, choices, reasons, alarming=False)
        self._guard = TypeaheadGuard(self)
        self._yes = next(index for index, choice in enumerate(choices) if choice.value)
        self._no = next(index for index, choice in enumerate(choices) if not choice.value)
        self.list.index, self.input.placeholder = self._no, "or type y or n"

    def on_screen_resume(self) -> None:
        self._guard.question_shown()

    def dictation_changed(self) -> None:
        if self.is_dictating:
            self.list.select(self._no)

    def _select(self, typed: str) -> None:
        self._guard.note_draft(bool(typed))
        is_yes = parse_decision(typed) == "once" and not typed.isdigit()  # No choice has a number.
        self.list.select(self._yes if is_yes else self._no)

    def _accepts(self, choice: Choice[Answer]) -> bool:
        return not choice.value or self._guard.accepts_yes()


def choice_line(choice: Choice[Answer], width: int, ink: ThemeStyles) -> list[Text]:
    detail = Text(one_line(choice.detail, max(10, width * 2 // 3)), ink.muted)
    return [spread(Text(one_line(choice.label, width)), detail, width)]
