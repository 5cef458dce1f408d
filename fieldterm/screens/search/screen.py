"""The screen that searches the workspace as you type, for text, a definition or a meaning."""

import asyncio
import secrets
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from fieldterm.agent.search.model import Match, Matches
from fieldterm.chatlog.text import one_line
from fieldterm.engine import protocol
from fieldterm.engine.protocol import SearchMode, SearchScope
from fieldterm.errors import FieldtermError, describe
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.search.source_view import SourceScreen, SourceView
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar
from fieldterm.screens.widgets.canvas import left_and_right
from fieldterm.screens.widgets.query_input import QueryInput
from fieldterm.screens.widgets.row_list import RowList

_SCOPES: dict[SearchMode, list[SearchScope]] = {
    "text": ["document", "history", "documents", "manual", "library"],
    "symbols": ["document", "examples", "library"],
    "meaning": ["document", "manual", "examples", "library"],
}
_MODE_NAMES = {"text": "text", "symbols": "definitions", "meaning": "meaning"}
_SCOPE_NAMES = {
    "document": "this document",
    "history": "this document's history",
    "documents": "all documents",
    "manual": "the manual",
    "examples": "the shipped kits",
    "library": "fieldterm's source",
}
_PLACEHOLDERS = {
    "text": "Text, exactly as it is written",
    "symbols": "The name of a function, a class or a variable",
    "meaning": "What the code or the passage is about",
}
_TYPING_PAUSE_SECONDS = 0.08
_CHARS_BEFORE_MATCH = 16


class WorkspaceSearchScreen(BaseScreen[Match]):
    """Closes with the match that was chosen, if that is in one of this document's boxes."""

    ABOUT = (
        "Search the saved boxes, guides and files of this document, or another scope. Text in"
        " lower case matches any case. Enter opens a box at the match, or shows any other file."
    )
    CSS_PATH = "search.tcss"
    IN_WORKSPACE = True
    AUTO_FOCUS = "#query"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("tab", "workspace_search.mode", "Search for text, definitions or meaning", "mode"),
        key("ctrl+o", "workspace_search.scope", "Search somewhere else", "where"),
        key("escape", "screen.back", "Go back", "back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.results: RowList[Match] = RowList(self._row, id="results")
        self.input = QueryInput(self.results, id="query", placeholder=_PLACEHOLDERS["text"])
        self._preview = SourceView(id="preview")
        self.results.can_focus = self._preview.can_focus = False
        self._mode: SearchMode = "text"
        self._scope: SearchScope = "document"
        self._job = secrets.token_hex(6)
        self._notice = ""
        self._is_searching = False
        self._opens_when_found = False

    def compose(self) -> ComposeResult:
        yield Bar(self._title_bar, id="title")
        yield self.input
        yield Bar(self._status_bar, id="status", shaded=False)
        yield self.results
        yield self._preview
        yield KeyBar(self.key_hint_for)

    def on_mount(self) -> None:
        self._show(Matches([]))

    def on_input_changed(self) -> None:
        self._start_search()

    def on_input_submitted(self) -> None:
        if self._is_searching:  # The list still holds the results of an earlier query.
            self._opens_when_found = True
        else:
            self._open_selected()

    def on_cursor_canvas_moved(self) -> None:
        self._update_preview()

    def action_mode(self) -> None:
        modes = list(_SCOPES)
        self._mode = modes[(modes.index(self._mode) + 1) % len(modes)]
        if self._scope not in _SCOPES[self._mode]:
            self._scope = "document"
        self.input.placeholder = _PLACEHOLDERS[self._mode]
        self._start_search()

    def action_scope(self) -> None:
        scopes = _SCOPES[self._mode]
        self._scope = scopes[(scopes.index(self._scope) + 1) % len(scopes)]
        self._start_search()

    def _open_selected(self) -> None:
        match = self.results.selected
        if match is None or not self.is_active:
            return
        if match.box:
            self.dismiss(match)
        else:
            self.app.push_screen(SourceScreen(match))

    def _start_search(self) -> None:
        self._is_searching = True
        self._opens_when_found = False
        self.redraw_bars()
        self.start_worker(self._search, group="search")

    async def _search(self) -> None:
        query = self.input.value
        found = Matches([])
        if query.strip():
            await asyncio.sleep(_TYPING_PAUSE_SECONDS)
            request = protocol.SearchWorkspace(self._job, query, self._mode, self._scope)
            try:
                found = await self.services.engine.call(request)
            except (FieldtermError, OSError) as error:
                found = Matches([], describe(error))
        self._is_searching = False
        self._show(found)
        if self._opens_when_found:
            self._open_selected()

    def _show(self, found: Matches) -> None:
        self._notice = found.notice
        hint = f"{self.app.key_label('workspace_search.scope', 'ctrl+o')} searches somewhere else."
        empty = f"Nothing in {_SCOPE_NAMES[self._scope]}. {hint}" if self.input.value else ""
        self.results.empty_text = Text(empty, self.app.theme_styles.muted)
        self.results.show(found.matches)
        self._update_preview()
        self.redraw_bars()

    def _update_preview(self) -> None:
        self.set_displayed(self._preview, bool(self.results.items))
        self.start_worker(lambda: self._preview.show(self.results.selected), group="preview")

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        title = Text(f"Search {_SCOPE_NAMES[self._scope]}", theme.strong)
        modes = Text("  ").join(
            Text(name, theme.lens + theme.strong if mode == self._mode else theme.faint)
            for mode, name in _MODE_NAMES.items()
        )
        return title, modes

    def _status_bar(self, theme: ThemeStyles) -> BarText:
        count = f"{len(self.results.items)} found" if self.results.items else ""
        notice = Text(one_line(self._notice, 200), theme.warning)
        return notice, Text("searching…" if self._is_searching else count, theme.muted)

    def _row(self, match: Match, width: int, theme: ThemeStyles) -> list[Text]:
        query = self.input.value.strip()
        place = one_line(f"{match.path}:{match.line}", 500)
        room = max(2, width * 2 // 5)
        if len(place) > room:
            place = "…" + place[1 - room :]
        text = (match.title or match.text).strip()
        start = text.lower().find(query.lower())
        is_out_of_view = start + len(query) > width - len(place) - 3
        if not match.title and is_out_of_view and start > _CHARS_BEFORE_MATCH:
            text = "…" + text[start - _CHARS_BEFORE_MATCH :]
        left = Text(one_line(text, width))
        if query:
            left.highlight_words([query], theme.lens + theme.strong, case_sensitive=False)
        return [left_and_right(left, Text(f" {place}", theme.muted), width)]
