"""The dialog for writing one lens block. The blocks that it cites stay visible above it."""

from collections.abc import Callable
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
from fieldterm.screens.saved_state.model import AppState, BlockDraft, Location
from fieldterm.screens.widgets.bars import Bar

PLACEHOLDER = "What happened here?"


class BlockEditor(Dialog[CheckReport]):
    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("ctrl+s", "editor.save", "Check and save the block", priority=True)
    ]

    def __init__(
        self,
        title: str,
        draft: BlockDraft,
        save: Callable[[BlockDraft], CheckReport],
        can_choose_lens: bool,
    ) -> None:
        """`save` is called in a thread. The editor stays open if it reports problems."""
        super().__init__()
        self._title = title
        self._draft = draft
        self._save = save
        self.is_saving = False
        self._lens_input = Input(
            draft.lens, "a name for the lens", id="name", disabled=not can_choose_lens
        )
        self._text_area = TextArea(draft.text, placeholder=PLACEHOLDER, highlight_cursor_line=False)
        self._lens_input.cursor_blink = False
        self._text_area.cursor_blink = False

    def compose(self) -> ComposeResult:
        save_key = self.app.key_label("editor.save", "ctrl+s")
        with Vertical(id="dialog"):
            yield self.heading(self._title, {save_key: "save", "tab": "name"}, "close")
            with Horizontal(id="name-row"):
                yield Bar(
                    lambda theme: (Text("lens", theme.muted), Text()), id="name-label", shaded=False
                )
                yield self._lens_input
            yield self._text_area
            yield Static(id="problems")

    def on_mount(self) -> None:
        self._text_area.move_cursor(self._text_area.document.end)

    def location(self) -> Location | None:
        is_new_block = not self._lens_input.disabled
        return Location("lens block") if is_new_block else None

    def remember(self, state: AppState) -> None:
        if not self.is_saving:
            self._update_draft()

    def on_input_submitted(self) -> None:
        self._text_area.focus()

    def action_cancel(self) -> None:
        if not self.is_saving:
            self._update_draft()
            self.answer(None)

    def action_save(self) -> None:
        if not self.is_saving:
            self.is_saving = True
            self._update_draft()
            self.start_worker(self._save_draft)

    def _update_draft(self) -> None:
        self._draft.lens = self._lens_input.value.strip()
        self._draft.text = self._text_area.text

    async def _save_draft(self) -> None:
        try:
            report = await self.app.run_in_thread(self._save, self._draft)
        except (FieldtermError, OSError) as error:
            self._show_problems([describe(error)])
            return
        finally:
            self.is_saving = False
        if report.problems:
            self._show_problems(report.problems)
        else:
            self.answer(report)

    def _show_problems(self, problems: list[str]) -> None:
        self.query_one("#problems", Static).update(Text(escape_controls("\n".join(problems))))
