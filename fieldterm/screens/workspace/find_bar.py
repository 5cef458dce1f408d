"""The line under the editor that finds text in a box's code."""

import re
from bisect import bisect_left
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.widgets import Input
from textual.widgets.text_area import Selection

from fieldterm.screens.keys import key
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText
from fieldterm.screens.workspace.code_editor import CodeEditor


class FindInput(Input):
    """Selects a match in the editor as the user types. Case matters if they type a capital."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter,down,ctrl+f", "code_find.next", "Go to the next match", "next"),
        key("up", "code_find.previous", "Go to the previous match", "previous"),
        key("escape", "code_find.close", "Go back to the code, at this match", "code"),
    ]

    def __init__(self, editor: CodeEditor) -> None:
        super().__init__(id="find-text", placeholder="text in this box")
        self.cursor_blink = False
        self.count = Bar(self._count_text, id="find-count", shaded=False)
        self._editor = editor
        self._origin = (0, 0)
        self._matches: list[Selection] = []
        self._index = 0

    def on_focus(self) -> None:
        self._origin = min(self._editor.selection)
        selected = self._editor.selected_text
        if selected and "\n" not in selected:
            self.value = selected
        self.select_all()
        self._search()

    def on_blur(self) -> None:
        self._editor.mark_matches(None)

    def on_input_changed(self) -> None:
        if self.has_focus:
            self._search()

    def action_next(self) -> None:
        self._step(1)

    def action_previous(self) -> None:
        self._step(-1)

    def action_close(self) -> None:
        self.screen.set_focus(self._editor)

    def _step(self, direction: int) -> None:
        self._search()  # The code may have changed since the last key.
        if self._matches:
            self._origin = self._matches[(self._index + direction) % len(self._matches)].start
            self._search()

    def _search(self) -> None:
        """Select the first match from the origin on, going round at the end of the code."""
        editor = self._editor
        flags = re.IGNORECASE if self.value == self.value.lower() else 0
        pattern = re.compile(re.escape(self.value), flags) if self.value else None
        editor.mark_matches(pattern)
        self._matches = []
        if pattern:
            self._matches = [
                Selection((row, match.start()), (row, match.end()))
                for row, line in enumerate(editor.document.lines)
                for match in pattern.finditer(line)
            ]
        if self._matches:
            following = bisect_left(self._matches, self._origin, key=lambda match: match.start)
            self._index = following % len(self._matches)
            editor.selection = self._matches[self._index]
            editor.scroll_cursor_visible(center=True)
        else:
            editor.move_cursor(self._origin)
        self.count.redraw()

    def _count_text(self, theme: ThemeStyles) -> BarText:
        if self._matches:
            return Text(), Text(f"{self._index + 1:,} of {len(self._matches):,}", theme.muted)
        return Text(), Text("no match" if self.value else "", theme.warning)


class FindBar(Horizontal):
    def __init__(self, editor: CodeEditor) -> None:
        super().__init__(id="find")
        self.input = FindInput(editor)
        self.display = False

    def compose(self) -> ComposeResult:
        yield Bar(lambda theme: (Text("find", theme.key), Text()), id="find-label", shaded=False)
        yield self.input
        yield self.input.count
