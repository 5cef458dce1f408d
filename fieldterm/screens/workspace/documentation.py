"""The dialog that shows the signature and docstring of the name at the editor's cursor."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from fieldterm.chatlog.text import escape_controls
from fieldterm.engine.protocol import Documentation, ReadDocumentation
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Dialog
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.markdown import plain_lines
from fieldterm.screens.widgets.page import Page
from fieldterm.screens.workspace.code_editor import CodeEditor


class DocumentationDialog(Dialog[None]):
    AUTO_FOCUS = "Page"

    def __init__(self, documentation: Documentation) -> None:
        super().__init__()
        self._documentation = documentation
        self._page = Page(id="documentation")

    def compose(self) -> ComposeResult:
        self._page.show(self._text_lines, self._documentation.name)
        with Vertical(id="dialog"):
            yield self.heading(self._documentation.name, {"↑↓": "scroll"}, cancel_hint="close")
            yield self._page

    def on_resize(self) -> None:
        width, height = self.app.size
        needed = len(self._text_lines(max(1, width - 3), self.app.theme_styles)) + 1
        self._page.styles.height = min(needed, height * 2 // 3)

    def _text_lines(self, width: int, theme: ThemeStyles) -> list[Text]:
        return plain_lines(escape_controls(self._documentation.text), width)


async def show_documentation(app: BaseApp, box_id: str, editor: CodeEditor) -> None:
    code = editor.text
    row, column = editor.cursor_location
    with editor.looking():
        found = await app.services.engine.call(ReadDocumentation(box_id, code, row + 1, column))
    # If the user has typed on, the dialog would take their next keys.
    if code != editor.text or not editor.has_focus:
        return
    if found.text:
        app.push_screen(DocumentationDialog(found))
    else:
        app.show_message("No docstring was found. Put the cursor on a name, or inside a call.")
