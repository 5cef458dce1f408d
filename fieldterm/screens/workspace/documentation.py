"""The dialog that shows the signature and docstring of the name at the editor's cursor."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical

from fieldterm.agent.providers.models import choose_models
from fieldterm.chatlog.text import escape_controls
from fieldterm.engine.protocol import (
    DeclineDraft,
    Documentation,
    DraftDocumentation,
    EngineError,
    ReadDocumentation,
)
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Dialog
from fieldterm.screens.keys import key
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.markdown import plain_lines
from fieldterm.screens.widgets.page import Page
from fieldterm.screens.workspace.code_editor import CodeEditor
from fieldterm.screens.workspace.editor_sync import EditorSync


class DocumentationDialog(Dialog[bool]):
    """Answers True if it showed a model's draft, and the user declined that."""

    AUTO_FOCUS = "Page"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("n", "documentation.decline", "Decline the draft, and never make another")
    ]

    def __init__(self, documentation: Documentation, is_draft: bool = False) -> None:
        super().__init__()
        self._is_draft = is_draft
        self._documentation = documentation
        self._page = Page(id="documentation")

    def compose(self) -> ComposeResult:
        self._page.show(self._text_lines, self._documentation.name)
        hints = {"↑↓": "scroll"}
        if self._is_draft:
            hints[self.app.key_label("documentation.decline", "n")] = "decline"
        with Vertical(id="dialog"):
            yield self.heading(self._documentation.name, hints, cancel_hint="close")
            yield self._page

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "decline" or self._is_draft

    def action_decline(self) -> None:
        self.answer(True)

    def on_resize(self) -> None:
        width, height = self.app.size
        needed = len(self._text_lines(max(1, width - 3), self.app.theme_styles)) + 1
        self._page.styles.height = min(needed, height * 2 // 3)

    def _text_lines(self, width: int, theme: ThemeStyles) -> list[Text]:
        return plain_lines(escape_controls(self._documentation.text), width)


async def show_documentation(
    app: BaseApp, box_id: str, editor: CodeEditor, editor_sync: EditorSync
) -> None:
    engine, settings = app.services.engine, app.services.settings
    may_draft = settings.draft_documentation and not (engine.read_only or app.services.is_demo)
    code = editor.text
    row, column = editor.cursor_location
    draft = None
    with editor.looking():
        found = await engine.call(ReadDocumentation(box_id, code, row + 1, column))
        if found.undocumented and may_draft:
            await editor_sync.save()
            models = await app.run_with_keys(choose_models, settings)
            request = DraftDocumentation(box_id, row + 1, column, models)
            try:
                draft = await engine.call(request)
            except EngineError as error:  # The signature is still worth showing.
                found.text += f"\n\nThere is no draft. {error}"
    # If the user has typed on, the dialog would take their next keys.
    if code != editor.text or not editor.has_focus:
        return
    if draft:
        found.text += f"\n\nDrafted by a model, since it has no docstring:\n{draft.text}"
        if await app.push_screen_wait(DocumentationDialog(found, is_draft=True)):
            await engine.call(DeclineDraft(draft.symbol, draft.file))
    elif found.text:
        app.push_screen(DocumentationDialog(found))
    else:
        app.show_message("No docstring was found. Put the cursor on a name, or inside a call.")
