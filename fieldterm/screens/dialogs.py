"""Dialogs. They open at the bottom of the screen, so that their subject stays visible above."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Generic, NamedTuple, TypeVar, cast

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from fieldterm.agent.decisions import parse_decision
from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.errors import FieldtermError, describe
from fieldterm.screens.base_app import MAX_MESSAGE_CHARS, BaseApp
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.fuzzy import fuzzy_filter
from fieldterm.screens.keys import key
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.typeahead import TypeaheadGuard
from fieldterm.screens.widgets.bars import Bar, BarText, key_hint
from fieldterm.screens.widgets.canvas import left_and_right
from fieldterm.screens.widgets.query_input import QueryInput
from fieldterm.screens.widgets.row_list import RowList

Answer = TypeVar("Answer")
_MAX_VISIBLE_CHOICES = 10


class Dialog(BaseScreen[Answer | None], ModalScreen[Answer | None]):
    """The base class of dialogs. A dialog that is cancelled answers None."""

    CSS_PATH = Path(__file__).with_name("dialogs.tcss")  # Subclasses are in other folders.
    BINDINGS: ClassVar[list[BindingType]] = [key("escape", "dialog.cancel", "Cancel")]

    def on_mount(self) -> None:
        self.app.clear_notifications()  # They would cover the question.

    def heading(self, title: str, hints: Mapping[str, str], cancel_hint: str = "cancel") -> Bar:
        """Make the dialog's top bar. `hints` maps the name of a key to what the key does."""
        all_hints = {**hints, self.app.key_label("dialog.cancel", "escape"): cancel_hint}

        def bar_text(theme: ThemeStyles) -> BarText:
            left = Text(one_line(title, 200), theme.strong)
            right = Text().join(key_hint(name, label, theme) for name, label in all_hints.items())
            right.rstrip()
            if left.cell_len + right.cell_len + 4 > self.app.size.width:
                return left, Text()  # The question matters more than the hints.
            return left, right

        return Bar(bar_text, id="heading")

    def answer(self, value: Answer | None) -> None:
        if self.is_active:  # Two quick keys must not close the screen below as well.
            self.dismiss(value)

    def action_cancel(self) -> None:
        self.answer(None)


class Prompt(Dialog[str]):
    """Asks for one line of text. `problem` says why the previous answer was refused."""

    AUTO_FOCUS = "Input"

    def __init__(
        self, title: str, placeholder: str = "", value: str = "", problem: str = ""
    ) -> None:
        super().__init__()
        self._title = title
        self._problem = problem
        self._input = Input(value, placeholder, select_on_focus=not problem)
        self._input.cursor_blink = False

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog"):
            yield self.heading(self._title, {"enter": "ok"})
            if self._problem:
                problem = escape_controls(self._problem[:MAX_MESSAGE_CHARS])
                yield Static(Text(problem), id="problems")
            yield self._input

    def on_input_submitted(self) -> None:
        self.answer(self._input.value.strip())


async def prompt_until_accepted(
    app: BaseApp,
    title: str,
    submit: Callable[[str], Awaitable[Answer]],
    placeholder: str = "",
    value: str = "",
    allow_empty: bool = False,
) -> Answer | None:
    """Ask for text and pass it to `submit`. Returns its result, or None if the user cancels.

    If `submit` raises an expected error, the prompt opens again with the text and the error.
    """
    problem = ""
    while True:
        typed = await app.push_screen_wait(Prompt(title, placeholder, value, problem))
        if typed is None or (typed == "" and not allow_empty):
            return None
        try:
            return await submit(typed)
        except (FieldtermError, OSError) as error:
            value = typed
            problem = describe(error)


class Choice(NamedTuple, Generic[Answer]):
    value: Answer
    label: str
    detail: str = ""


def choice_row(choice: Choice[Answer], width: int, theme: ThemeStyles) -> list[Text]:
    detail = Text(one_line(choice.detail, max(10, width * 2 // 3)), theme.muted)
    return [left_and_right(Text(one_line(choice.label, width)), detail, width)]


class Picker(Dialog[Answer]):
    """Asks the user to choose from a list. Typing filters the list."""

    AUTO_FOCUS = "Input"

    def __init__(
        self,
        title: str,
        choices: Sequence[Choice[Answer]],
        notes: Sequence[str] = (),
        *,
        notes_are_errors: bool = True,
        accepts_text: bool = False,
    ) -> None:
        """`notes` are shown above the list. With `accepts_text`, a typed sentence is an answer."""
        super().__init__(classes="" if notes_are_errors else "-plain-notes")
        self._title = title
        self._choices = choices
        self._notes = notes
        self._accepts_text = accepts_text
        self._last_input = ""
        self.list: RowList[Choice[Answer]] = RowList(choice_row, id="choices")
        self.list.items = choices
        self.list.can_focus = False
        self.list.empty_text = Text("Nothing matches.")
        self.list.styles.height = min(len(choices), _MAX_VISIBLE_CHOICES)
        placeholder = "or type or dictate a sentence" if accepts_text else "type to narrow the list"
        self.input = QueryInput(self.list, id="filter", placeholder=placeholder)

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog"):
            yield self.heading(self._title, {"enter": "choose"})
            if self._notes:
                with VerticalScroll(id="notes"):
                    yield Static(Text(escape_controls("\n".join(self._notes))))
            yield self.list
            yield self.input

    def on_input_changed(self) -> None:
        self._apply_input_if_changed()

    def on_input_submitted(self) -> None:
        self._submit()

    def _submit(self) -> None:
        if self.app.is_dictating:
            self.app.finish_dictation(self.input, self._submit)
            return
        self._apply_input_if_changed()
        choice = self.list.selected
        if choice and self._accepts(choice):
            self.answer(choice.value)

    def _apply_input_if_changed(self) -> None:
        if self.input.value != self._last_input:
            self._last_input = self.input.value
            self._apply_input(self.input.value.strip())

    def _apply_input(self, typed: str) -> None:
        """Update the list for the typed text."""
        if self._accepts_text and " " in typed:
            self.list.show([Choice(cast(Answer, typed), typed)])
        else:
            matches = fuzzy_filter(
                self._choices, typed, lambda choice: f"{choice.label} {choice.detail}"
            )
            self.list.show(matches)

    def _accepts(self, choice: Choice[Answer]) -> bool:
        """Return whether Enter may take this choice now."""
        return True


class Consent(Picker[Answer]):
    """Asks for permission, which only a deliberate yes gives. A falsy choice is the refusal.

    The refusal is selected at first. Typing a plain yes selects the first other choice, and any
    other text selects the refusal. The list is not filtered, because a fuzzy match for "no" would
    be "Yes, and do not ask again".
    """

    def __init__(
        self, title: str, choices: Sequence[Choice[Answer]], notes: Sequence[str] = ()
    ) -> None:
        super().__init__(title, choices, notes, notes_are_errors=False)
        self._guard = TypeaheadGuard(self)
        self._yes_index = next(index for index, choice in enumerate(choices) if choice.value)
        self._no_index = next(index for index, choice in enumerate(choices) if not choice.value)
        self.list.index = self._no_index
        self.input.placeholder = "or type y or n"

    def on_screen_resume(self) -> None:
        self._guard.question_shown()

    def dictation_changed(self) -> None:
        if self.app.is_dictating:
            self.list.select(self._no_index)

    def _apply_input(self, typed: str) -> None:
        self._guard.track_draft(bool(typed))
        # "1" means yes in the agent's chat, but these choices are not numbered.
        is_yes = parse_decision(typed) == "once" and not typed.isdigit()
        self.list.select(self._yes_index if is_yes else self._no_index)

    def _accepts(self, choice: Choice[Answer]) -> bool:
        return not choice.value or self._guard.accepts_yes()
