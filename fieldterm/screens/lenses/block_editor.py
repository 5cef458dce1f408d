"""Writing one lens block, with the stretch that it stands for still in view above."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Input, Static, TextArea

from fieldterm.chatlog.text import escape_controls
from fieldterm.errors import FieldtermError, describe
from fieldterm.lenses.checks import CheckReport
from fieldterm.screens.dialogs import Dialog
from fieldterm.screens.keys import key
from fieldterm.screens.widgets.bars import Bar


@dataclass(slots=True)
class BlockDraft:
    """Outlives the editor, so that closing it by mistake loses nothing."""

    lens: str = ""
    text: str = ""


class BlockEditor(Dialog[CheckReport]):
    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("ctrl+s", "editor.save", "Check and save the block", first=True)
    ]

    def __init__(
        self, title: str, draft: BlockDraft, save: Callable[[BlockDraft], CheckReport], named: bool
    ) -> None:
        """`save` runs in a thread. With `named`, the lens cannot be changed."""
        super().__init__()
        self._title, self._draft, self._save, self._saving = title, draft, save, False
        self._name_input = Input(draft.lens, "a name for the lens", id="name", disabled=named)
        self._area = TextArea(
            draft.text, placeholder="What happened here?", highlight_cursor_line=False
        )
        self._name_input.cursor_blink = self._area.cursor_blink = False

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog"):
            save = self.app.key_for("editor.save", "ctrl+s")
            yield self.heading(self._title, {save: "save", "tab": "name"}, "close")
            with Horizontal(id="name-row"):
                yield Bar(
                    lambda ink: (Text("lens", ink.muted), Text()), id="name-label", raised=False
                )
                yield self._name_input
            yield self._area
            yield Static(id="problems")

    def on_mount(self) -> None:
        self._area.move_cursor(self._area.document.end)

    def on_input_submitted(self) -> None:
        self._area.focus()

    def action_cancel(self) -> None:
        if not self._saving:
            self._keep()
            self.answer(None)

    def action_save(self) -> None:
        if not self._saving:
            self._saving = True
            self._keep()
            self.attempt(self._try_to_save)

    def _keep(self) -> None:
        self._draft.lens, self._draft.text = self._name_input.value.strip(), self._area.text

    async def _try_to_save(self) -> None:
        try:
            report = await self.app.in_thread(self._save, self._draft)
            problems = report.problems
        except (FieldtermError, OSError) as error:
            problems = [describe(error)]
        finally:
            self._saving = False
        if problems:
            self.query_one("#problems", Static).update(Text(escape_controls("\n".join(problems))))
        else:
            self.answer(report)
