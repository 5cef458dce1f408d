"""The masked field in which a person gives the agent's commands a secret."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Checkbox, Input, Static

from fieldterm.agent.secret_answer import SecretAnswer
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.screens.dialogs import Dialog
from fieldterm.screens.typeahead import TypeaheadGuard

_SAVE_LABEL = "Save it for this repository: {}"


class SecretDialog(Dialog[SecretAnswer]):
    AUTO_FOCUS = "#secret"

    def __init__(self, name: str, reason: str) -> None:
        super().__init__()
        self._reason = reason
        self._guard = TypeaheadGuard(self)
        self._variable = Input(name, id="variable", select_on_focus=False)
        self._secret = Input(placeholder="the model never sees this", password=True, id="secret")
        self._save = Checkbox(_SAVE_LABEL.format("no"), compact=True)
        self._problem = Static(id="problems")
        self._problem.display = False
        self._variable.cursor_blink = self._secret.cursor_blink = False

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog"):
            hints = {"enter": "give", "tab": "next"}
            yield self.heading("Enter the secret", hints, "decline")
            yield Static(Text(one_line(self._reason, 300)), id="reason")
            yield self._problem
            yield Horizontal(Static("Name", classes="label"), self._variable)
            yield Horizontal(Static("Value", classes="label"), self._secret)
            yield self._save

    def on_screen_resume(self) -> None:
        self._guard.question_shown()

    def on_input_changed(self) -> None:
        self._guard.track_draft(bool(self._secret.value))

    def on_checkbox_changed(self) -> None:
        self._save.label = _SAVE_LABEL.format("yes" if self._save.value else "no")
        self._secret.focus()  # So that Enter now gives the secret.

    def on_input_submitted(self) -> None:
        answer = SecretAnswer(self._variable.value.strip(), self._secret.value, self._save.value)
        try:
            answer.check()
        except FieldtermError as error:
            self._problem.update(Text(str(error)))
            self._problem.display = True
            return
        if self._guard.accepts_yes():  # The end of a message must not become the secret.
            self.answer(answer)
