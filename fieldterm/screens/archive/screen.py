"""The first screen: every chat, a filter, search as you type, and a preview."""

from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal

from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.search import Hit
from fieldterm.chatlog.text import format_count
from fieldterm.screens.archive import format, prompts
from fieldterm.screens.archive.preview import Preview
from fieldterm.screens.archive.result_list import Listing, Mode, Wanted
from fieldterm.screens.archive.search import Searcher
from fieldterm.screens.keys import key
from fieldterm.screens.reader.chat_actions import ChatActions
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, KeyBar, tabs
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.query_input import QueryInput

_FIRST_CHATS = 100
_NEED_CHATS = {"open", "filter", "sort", "switch_pane", "ask", "story", "export"}
_PLACEHOLDERS = {
    "search": 'words, "a phrase", -without, project: kind: tool: after: failed',
    "filter": "part of a title, a project or a source",
}


class ArchiveScreen(ChatActions):
    ABOUT = (
        "Every chat in your archive. Search looks through all their text, on every"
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
        key("L", "archive.sort", "Put the longest chats first, or the newest again"),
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
        self.mode: Mode = "search"
        self.searcher = Searcher(self.app, self._hear_embedder)
        self.list = Listing(self.searcher, self._wanted, id="list")
        self._side = Preview(self.list, id="side")
        self.preview = self._side.transcript
        self.input = QueryInput(self.list, id="query")
        self._longest_first = self._outdated = False
        self._reloading = Refresher(self, self._load)

    def compose(self) -> ComposeResult:
        yield Bar(self._title, id="title")
        with Horizontal(id="query-row"):
            yield Bar(self._mode, id="mode", raised=False)
            yield self.input
        with Horizontal(id="panes"):
            yield self.list
            yield self._side
        yield Bar(self._status, id="status", raised=False)
        yield KeyBar()

    def on_mount(self) -> None:
        self.list.chats = self.app.archive.chats(limit=_FIRST_CHATS)
        self.list.show(self.list.chats)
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
        self.list.suggestion = None
        self.attempt(self._fill_list, group="list")
        self.refresh_bindings()

    def on_input_submitted(self) -> None:
        self.action_open()

    def on_cursor_canvas_moved(self, event: CursorCanvas.Moved) -> None:
        if event.widget is self.list:
            self._side.follow()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in _NEED_CHATS and not self.list.chats:
            return False
        if action in ("add", "pause"):
            return not self.app.demo
        if action == "meaning":
            return self.mode == "search" and (
                self.focused is self.input or self.searcher.by_meaning
            )
        if action == "search":
            return self.focused is not self.input
        if action == "respell":
            return self.list.suggestion is not None
        return action != "clear" or bool(self.input.value) or self.focused is not self.list

    def chat_in_hand(self) -> str | None:
        item = self.list.selected
        return item.chat if isinstance(item, Hit) else item.id if item else None

    def action_open(self) -> None:
        async def open_selected() -> None:
            from fieldterm.screens.reader.screen import open_reader

            if self.list.is_behind:  # Enter came before the results.
                await self._fill_list()
            if isinstance(item := self.list.selected, Hit):
                await open_reader(self.app, item.chat, item.address, self.list.matcher)
            elif item:
                await open_reader(self.app, item.id)
            if item and self.focused is self.input:  # Back from the chat, keys are not text.
                self._show_pane(preview=False)

        self.attempt(open_selected, group="open")

    def action_search(self) -> None:
        self._start_typing("search")

    def action_meaning(self) -> None:
        self.attempt(self.searcher.toggle_meaning, group="meaning")

    def action_respell(self) -> None:
        if self.list.suggestion:
            self.input.value = self.list.suggestion
            self.input.action_end()

    def action_filter(self) -> None:
        self._start_typing("filter")

    def action_sort(self) -> None:
        self._longest_first = not self._longest_first
        self.attempt(self._fill_list, group="list")

    def action_clear(self) -> None:
        if self.focused is not self.preview:
            self.input.value, self.mode = "", "search"
        self._show_pane(preview=False)

    def action_switch_pane(self) -> None:
        self._show_pane(preview=self.focused is self.list and bool(self.list.items))

    def action_lenses(self) -> None:
        from fieldterm.screens.lenses.opening import choose_any_lens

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
        self.app.rooms.leave(switch=True)

    def action_quit(self) -> None:
        self.app.rooms.leave()

    def _start_typing(self, mode: Mode) -> None:
        if mode != self.mode:
            self.mode, self.input.value = mode, ""
        self.set_focus(self.input)

    def _show_pane(self, preview: bool) -> None:
        self._side.display = self.list.display = True
        self.set_focus(self.preview if preview else self.list)
        self._arrange()

    def _arrange(self) -> None:
        on_preview = self.focused is self.preview
        self.set_class(self.is_narrow, "-narrow")
        self.list.display = not (self.is_narrow and on_preview)
        side = self._side
        shown = on_preview or not (self.is_narrow or not self.list.chats)
        if shown and (not side.display or self.preview.chat is None or on_preview):
            self._side.follow()
        side.display = shown
        idle = f"press {self.app.key_for('archive.search', '/')} to look through every chat"
        self.hints = {
            "archive.switch_pane": "preview" if self.focused is self.list else "list",
            "archive.demo": "demo" * (not self.list.chats),
        }
        self.refresh_bindings()
        self.input.placeholder = _PLACEHOLDERS[self.mode] if self.focused is self.input else idle
        self.redraw_bars()

    def _hear_indexer(self, notice: IndexEvent) -> None:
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
        """Not while another screen is in view."""
        self._outdated = not self.is_current
        if self.is_current:
            self._reloading.request()

    async def _load(self) -> None:
        self.list.chats = await self.app.in_thread(self.app.archive.chats)
        await self._fill_list()
        self._arrange()

    def _wanted(self) -> Wanted:
        return Wanted(self.mode, self.input.value, self._longest_first)

    async def _fill_list(self) -> None:
        await self.list.fill()
        self.redraw_bars()
        self._side.follow()

    def _mode(self, ink: ThemeStyles) -> tuple[Text, Text]:
        by_meaning = self.mode == "search" and self.searcher.by_meaning
        return Text("meaning" if by_meaning else self.mode, ink.lens), Text()

    def _title(self, ink: ThemeStyles) -> tuple[Text, Text]:
        left = Text.assemble(
            ("fieldterm", ink.strong),
            (f"  {format_count(len(self.list.chats), 'chat')}", ink.muted),
        )
        left.append(", longest first" * self._longest_first, ink.muted)
        left.append("  demo: all of this is invented" * self.app.demo, ink.lens)
        names = ["Results" if self.input.value else "Chats", "Preview"]
        shown = self.is_narrow and self.list.chats
        return left, tabs(names, int(self.focused is self.preview), ink) if shown else Text()

    def _status(self, ink: ThemeStyles) -> tuple[Text, Text]:
        searching = self.mode == "search" and bool(self.input.value)
        count = len(self.list.items) if self.input.value else 0
        pause = self.app.key_for("archive.pause", "x")
        return self.searcher.status() or format.status(
            self.app.indexer, searching, count, pause, ink
        )
