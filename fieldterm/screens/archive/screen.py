"""The first screen: every chat, a filter, search as you type, and a preview."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import ClassVar, Literal

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical

from fieldterm.chatlog.indexing.notice import Notice
from fieldterm.chatlog.indexing.run import all_roots
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search import Hit
from fieldterm.chatlog.search.matching import Matcher
from fieldterm.chatlog.text import counted, one_line
from fieldterm.chatlog.views import facts
from fieldterm.errors import FieldtermError
from fieldterm.screens.archive import prompts, rows
from fieldterm.screens.archive.search import Searcher
from fieldterm.screens.fuzzy import fuzzy_filter
from fieldterm.screens.ink import Ink
from fieldterm.screens.keys import key
from fieldterm.screens.reading.chat_actions import ChatActions
from fieldterm.screens.widgets.bars import Bar, KeyBar, tabs
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.query_input import QueryInput
from fieldterm.screens.widgets.row_list import RowList
from fieldterm.screens.widgets.transcript import Transcript

_FIRST_CHATS = 100
_PREVIEW_DELAY = 0.06
_PLACEHOLDERS = {
    "search": 'words, "a phrase", -without, project: kind: tool: after: failed',
    "filter": "part of a title, a project or a source",
}


class ArchiveScreen(ChatActions):
    ABOUT = (
        "Every chat in your archive, newest first. Search looks through all their text, on every"
        ' branch: words, "a phrase", prefix*, -without, and the filters source: project: host:'
        " tag: kind: tool: after: before: and failed."
    )
    AUTO_FOCUS = "#list"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter,right,l", "archive.open", "Open the chat, at the match if there is one", "open"),
        key("slash", "archive.search", "Search the text of every chat", "search"),
        key("ctrl+s", "archive.meaning", "Search by meaning, or by words again", "meaning"),
        key("ctrl+r", "archive.respell", "Take the suggested spelling"),
        key("f", "archive.filter", "Filter chats by title, project or source", "filter"),
        key("z", "archive.lenses", "Choose from all lenses", "lenses"),
        key("tab,shift+tab", "archive.switch_pane", "Switch between list and preview", "preview"),
        key("A", "archive.ask", "Ask the archive a question", "ask"),
        key("S", "archive.story", "Tell the story of this chat's project, in lenses"),
        key("s", "archive.stats", "Show statistics", "stats"),
        key("escape", "archive.clear", "Clear the search or the filter", "clear"),
        key("a", "archive.add", "Add a log, an export or a folder", "add"),
        key("o", "archive.open_name", "Open a chat, a lens or a series by name"),
        key("x", "archive.pause", "Stop or restart indexing"),
        key("D", "archive.demo", "Switch between the demo and your archive"),
        key("q", "archive.quit", "Quit", "quit"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.mode: Literal["search", "filter"] = "search"
        self.list: RowList[ChatInfo | Hit] = RowList(self._row, id="list")
        self.preview = Transcript(id="preview")
        self.input = QueryInput(self.list, id="query")
        self._chats: list[ChatInfo] = []
        self._matcher = Matcher()
        self._listed_for: tuple[str, str] = "search", ""
        self._outdated = self._reloading = False
        self._suggestion: str | None = None
        self.searcher = Searcher(self.app, self._hear_embedder)

    def compose(self) -> ComposeResult:
        yield Bar(self._title, id="title")
        with Horizontal(id="query-row"):
            yield Bar(self._mode, id="mode", raised=False)
            yield self.input
        with Horizontal(id="panes"):
            yield self.list
            with Vertical(id="side"):
                yield Bar(self._about, id="about", raised=False)
                yield self.preview
        yield Bar(self._status, id="status", raised=False)
        yield KeyBar()

    def on_mount(self) -> None:
        self._chats = self.app.archive.chats(limit=_FIRST_CHATS)
        self.list.show(self._chats)
        self.list.when_empty = Text("Looking for chats…")
        self.app.indexed.subscribe(self, self._hear_indexer)
        self._arrange()
        self.call_after_refresh(self._reload)

    def on_resize(self) -> None:
        self._arrange()

    def on_descendant_focus(self) -> None:
        self._arrange()

    def on_screen_resume(self) -> None:
        self.app.indexer.follow([])
        self.searcher.look_at_lenses_again()
        if self._outdated:
            self._reload()

    def on_input_changed(self) -> None:
        self._suggestion = None
        self.attempt(self._fill_list, group="list")
        self.refresh_bindings()

    def on_input_submitted(self) -> None:
        self.action_open()

    def on_cursor_canvas_moved(self, event: CursorCanvas.Moved) -> None:
        if event.widget is self.list:
            self.attempt(self._fill_preview, group="preview")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("add", "pause"):
            return not self.app.demo
        if action == "meaning":
            return self.mode == "search" and (
                self.focused is self.input or self.searcher.by_meaning
            )
        if action == "search":
            return self.focused is not self.input
        if action == "respell":
            return self._suggestion is not None
        return action != "clear" or bool(self.input.value) or self.focused is not self.list

    def chat_in_hand(self) -> str | None:
        item = self.list.selected
        return item.chat if isinstance(item, Hit) else item.id if item else None

    def action_open(self) -> None:
        async def open_selected() -> None:
            from fieldterm.screens.reading.reader import open_reader

            if self._listed_for != (self.mode, self.input.value):  # Enter came before the results.
                await self._fill_list()
            if isinstance(item := self.list.selected, Hit):
                await open_reader(self.app, item.chat, item.address, self._matcher)
            elif item:
                await open_reader(self.app, item.id)

        self.attempt(open_selected, group="open")

    def action_search(self) -> None:
        self._start_typing("search")

    def action_meaning(self) -> None:
        self.attempt(self.searcher.toggle_meaning, group="meaning")

    def action_respell(self) -> None:
        if self._suggestion:
            self.input.value = self._suggestion
            self.input.action_end()

    def action_filter(self) -> None:
        self._start_typing("filter")

    def action_clear(self) -> None:
        if self.focused is not self.preview:
            self.input.value, self.mode = "", "search"
        self._show_pane(preview=False)

    def action_switch_pane(self) -> None:
        self._show_pane(preview=self.focused is self.list and bool(self.list.items))

    def action_lenses(self) -> None:
        from fieldterm.screens.lenses.viewer import choose_any_lens

        self.attempt(lambda: choose_any_lens(self.app), group="open")

    def action_stats(self) -> None:
        from fieldterm.screens.archive.stats import StatsScreen

        self.app.push_screen(StatsScreen())

    def action_ask(self) -> None:
        from fieldterm.screens.archive.recall import RecallScreen

        self.app.push_screen(RecallScreen())

    def action_story(self) -> None:
        self._with_chat(lambda chat: prompts.tell_story(self.app, chat.project))

    def action_open_name(self) -> None:
        self.attempt(partial(prompts.open_by_name, self.app), group="open")

    def action_add(self) -> None:
        self.attempt(partial(prompts.add_path, self.app))

    def action_pause(self) -> None:
        if self.app.indexer.stopped:
            self.app.start_indexing([])
        else:
            self.app.stop_indexing()

    def action_demo(self) -> None:
        self.app.leave(switch=True)

    def action_quit(self) -> None:
        self.app.leave()

    def _start_typing(self, mode: Literal["search", "filter"]) -> None:
        if mode != self.mode:
            self.mode, self.input.value = mode, ""
        self.set_focus(self.input)

    def _show_pane(self, preview: bool) -> None:
        self.query_one("#side").display = self.list.display = True
        self.set_focus(self.preview if preview else self.list)
        self._arrange()

    def _arrange(self) -> None:
        on_preview = self.focused is self.preview
        self.set_class(self.is_narrow, "-narrow")
        self.list.display = not (self.is_narrow and on_preview)
        side = self.query_one("#side")
        shown = on_preview or not (self.is_narrow or not self._chats)
        if shown and (not side.display or self.preview.chat is None or on_preview):
            self.attempt(self._fill_preview, group="preview")
        side.display = shown
        idle = f"press {self.app.key_for('archive.search', '/')} to look through every chat"
        self.input.placeholder = _PLACEHOLDERS[self.mode] if self.focused is self.input else idle
        self.redraw_bars()

    def _hear_indexer(self, notice: Notice) -> None:
        self.redraw_bars()
        if notice.changed or notice.idle or self.app.indexer.stopped:
            self._reload()
        if notice.idle:
            self.searcher.archive_changed()

    def _hear_embedder(self, hits_changed: bool) -> None:
        if self.is_attached and self.app.is_running:
            self.redraw_bars()
            if hits_changed:
                self.attempt(self._fill_list, group="list")

    def _reload(self) -> None:
        """One at a time, and only while this screen is in view."""

        async def reload() -> None:
            try:
                while self._outdated and self.is_current:
                    self._outdated = False
                    self._chats = await self.app.in_thread(self.app.archive.chats)
                    await self._fill_list()
                    self._arrange()
            finally:
                self._reloading = False

        self._outdated = True
        if not self._reloading:
            self._reloading = True
            self.attempt(reload)

    async def _fill_list(self) -> None:
        app, wanted = self.app, (self.mode, self.input.value)
        items: Sequence[ChatInfo | Hit] = self._chats
        matcher, nothing = Matcher(), Text("Nothing found.")
        if not self._chats:
            nothing = self._welcome()
        elif self.mode == "filter" and wanted[1].strip():
            items = await app.in_thread(fuzzy_filter, self._chats, wanted[1], rows.chat_label)
        elif wanted[1].strip():
            items, matcher, problem = await self.searcher.search(wanted[1])
            if problem:
                nothing = Text(problem, app.ink.warning)
            elif not items:
                self.attempt(partial(self._suggest, wanted[1]), group="suggest")
        if wanted != (self.mode, self.input.value):
            return
        # New chats come in at the top. A cursor that has moved stays with its row.
        kept = (
            _identity(self.list.selected) if wanted == self._listed_for and self.list.index else 0
        )
        self._listed_for, self._matcher, self.list.when_empty = wanted, matcher, nothing
        self.list.show(
            items, next((n for n, item in enumerate(items) if _identity(item) == kept), 0)
        )
        self.redraw_bars()
        self.attempt(self._fill_preview, group="preview")

    async def _suggest(self, text: str) -> None:
        meant = await self.searcher.suggest(text)
        if meant and (self.mode, self.input.value) == ("search", text):
            accept = self.app.key_for("archive.respell", "ctrl+r")
            self.list.when_empty = rows.suggestion(meant, accept, self.app.ink)
            self._suggestion = meant
            self.list.redraw()
            self.refresh_bindings()

    async def _fill_preview(self) -> None:
        if not self.query_one("#side").display:
            return
        await asyncio.sleep(_PREVIEW_DELAY)  # A held key passes rows without loading them.
        archive, item = self.app.archive, self.list.selected
        info = archive.get(item.chat) if isinstance(item, Hit) else item
        chunk = item.chunk if isinstance(item, Hit) else 0
        chat = await self.app.in_thread(archive.excerpt, info, chunk) if info else None
        if isinstance(item, Hit) and not info:
            with suppress(FieldtermError):  # The lens may have gone since it was found.
                chat = await self.app.in_thread(self.app.library.open_chat, item.chat)
        if not (isinstance(item, ChatInfo) and self.preview.matcher is None):
            self.preview.show(None)
        self.preview.highlight(self._matcher if isinstance(item, Hit) else None)
        self.preview.show(chat)
        if chat and isinstance(item, Hit):
            self.preview.reveal(item.address)
        self.redraw_bars()

    def _welcome(self) -> Text:
        app = self.app
        if not (app.indexer.caught_up or app.indexer.stopped or app.demo):
            return Text("Looking for chats…")
        keys = app.key_for("archive.add", "a"), app.key_for("archive.demo", "D")
        return rows.welcome(all_roots(app.archive), app.indexer.skipped, *keys, app.ink)

    def _row(self, item: ChatInfo | Hit, width: int, ink: Ink) -> list[Text]:
        if isinstance(item, Hit):
            return rows.hit_lines(item, self._matcher, width, ink)
        return rows.chat_lines(item, width, ink)

    def _mode(self, ink: Ink) -> tuple[Text, Text]:
        by_meaning = self.mode == "search" and self.searcher.by_meaning
        return Text("meaning" if by_meaning else self.mode, ink.lens), Text()

    def _title(self, ink: Ink) -> tuple[Text, Text]:
        left = Text.assemble(
            ("fieldterm", ink.strong), (f"  {counted(len(self._chats), 'chat')}", ink.muted)
        )
        left.append("  demo: all of this is invented" * self.app.demo, ink.lens)
        names = ["Results" if self.input.value else "Chats", "Preview"]
        shown = self.is_narrow and self._chats
        return left, tabs(names, int(self.focused is self.preview), ink) if shown else Text()

    def _about(self, ink: Ink) -> tuple[Text, Text]:
        if (chat := self.preview.chat) is None:
            return Text(), Text()
        return Text(f" {one_line(chat.info.name, 80)}", ink.strong), Text(
            facts(chat.info), ink.muted
        )

    def _status(self, ink: Ink) -> tuple[Text, Text]:
        searching = self.mode == "search" and bool(self.input.value)
        count = len(self.list.items) if self.input.value else 0
        pause = self.app.key_for("archive.pause", "x")
        return self.searcher.status() or rows.status(self.app.indexer, searching, count, pause, ink)


def _identity(item: ChatInfo | Hit | None) -> object:
    return (item.chat, item.address) if isinstance(item, Hit) else item and item.id
