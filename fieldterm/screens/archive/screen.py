"""The first screen: the list of all chats, with a filter, search as you type, and a preview."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import ClassVar, Literal, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.indexing.run import all_roots
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search.chats import ChatResult, Moment
from fieldterm.chatlog.search.chats.highlight import matcher_of
from fieldterm.chatlog.text import format_count
from fieldterm.errors import FieldtermError
from fieldterm.screens.archive import prompts
from fieldterm.screens.archive.format import (
    empty_archive_message,
    empty_team_message,
    filter_text,
    nothing_found_message,
    progress_bar,
    spelling_message,
)
from fieldterm.screens.archive.people_suggester import PeopleSuggester
from fieldterm.screens.archive.preview import PreviewPane
from fieldterm.screens.archive.result_list import Result, ResultList
from fieldterm.screens.archive.search import MAX_CHATS, Searcher
from fieldterm.screens.archive.team_switch import TeamSwitch
from fieldterm.screens.chat.chat_screen import ChatScreen
from fieldterm.screens.chat.story_actions import write_story, write_week_story
from fieldterm.screens.fuzzy import fuzzy_filter
from fieldterm.screens.keys import key
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.saved_state.model import Location
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar, tabs
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.people import name_column_width
from fieldterm.screens.widgets.query_input import QueryInput

Mode = Literal["search", "filter"]

_CHATS_IN_FIRST_FRAME = 100
_PREVIEW_DELAY_SECONDS = 0.06
_ACTIONS_NEEDING_CHATS = {
    "open",
    "filter",
    "projects",
    "sort",
    "switch_pane",
    "ask",
    "story",
    "week",
    "export",
}
_LIST_KEY_IDS = [
    f"archive.{action}"
    for action in (
        "open",
        "story",
        "team",
        "filter",
        "lenses",
        "projects",
        "ask",
        "stats",
        "clear",
        "add",
        "quit",
    )
]
_LOADING = "Looking for chats…"
_PLACEHOLDERS = {
    "search": 'what you remember, "a phrase", -without, project: file: after:',
    "filter": "part of a title, a project or a source",
}


class ListQuery(NamedTuple):
    """Everything that decides what the list shows."""

    mode: Mode = "search"
    text: str = ""
    longest_first: bool = False


class ArchiveScreen(ChatScreen):
    ABOUT = (
        "Every chat in your archive is listed here. Search finds chats from any words that you"
        " remember, on every branch, and shows the best moments of each."
        ' It understands "a phrase", prefix*, -without, and the filters source: project:'
        " host: tag: file: branch: commit: after: before: kind: tool: and failed. Filters need"
        " no words: project:tides after:7d lists chats, and file:main.py lists edits. A chat marked"
        " 'kept' has lost its source file, and is read from the archive's copy. In the team's"
        " archive, by: chooses a person."
    )
    AUTO_FOCUS = "#list"
    BINDINGS: ClassVar[list[BindingType]] = [
        key(
            "enter,right,l",
            "archive.open",
            "Open the chat, at the selected moment of a search",
            "open",
        ),
        key("slash", "archive.search", "Search the text of every chat", "search"),
        key("t", "archive.team", "Switch between your archive and the team's", "team"),
        key("n,ctrl+g", "archive.next_moment", "Select this chat's next moment", "moment"),
        key("N", "archive.previous_moment", "Select this chat's previous moment"),
        key("ctrl+s", "archive.meaning", "Search by meaning, or by words again", "meaning"),
        key("ctrl+r", "archive.respell", "Use the suggested spelling"),
        key("f", "archive.filter", "Filter chats by title, project or source", "filter"),
        key("L", "archive.sort", "Put the longest chats first, or the newest again"),
        key("p", "archive.projects", "List the projects, with their commits and files", "projects"),
        key("z", "archive.lenses", "Choose from all lenses", "lenses"),
        key("tab,shift+tab", "archive.switch_pane", "Switch between list and preview", "preview"),
        key("S", "archive.story", "Write the story of this chat's project, as lenses", "story"),
        key("A", "archive.ask", "Ask the archive a question", "ask"),
        key("w", "archive.week", "Write the story of the last seven days, in all projects"),
        key("s", "archive.stats", "Show statistics", "stats"),
        key("escape", "archive.clear", "Clear the search or the filter", "clear"),
        key("a", "archive.add", "Add a log, an export or a folder", "add"),
        key("o", "archive.open_name", "Open a chat, a lens or a series by name"),
        key("x", "archive.pause", "Stop or restart indexing"),
        key("D", "archive.demo", "Switch between the demo and your archive"),
        key("q", "archive.quit", "Quit", "quit"),
    ]

    def __init__(self, starts_in_team: bool = False) -> None:
        super().__init__()
        self._starts_in_team = starts_in_team
        self._team_switch = TeamSwitch(self, self._archive_switched)
        self._people = PeopleSuggester()
        self.mode: Mode = "search"
        self.searcher = Searcher(self.app, self._on_embedding_progress, self._on_hits_outdated)
        self._chats: list[ChatInfo] = []
        self._longest_first = False
        self._shown_query = ListQuery()
        self._spelling_suggestion: str | None = None
        self._needs_reload = False
        self._has_loaded_chats = False
        self._chat_to_select = ""
        self._could_step_moments = False
        self._chats_refresher = Refresher(self, self._load_chats)
        self.list = ResultList(id="list")
        self.list.empty_text = Text(_LOADING)
        self.input = QueryInput(self.list, id="query")
        self.input.suggester = self._people
        self.preview = PreviewPane(self.services.image_reader, id="side")

    def compose(self) -> ComposeResult:
        yield Bar(self._title_bar, id="title")
        with Horizontal(id="query-row"):
            yield Bar(self._mode_label, id="mode", shaded=False)
            yield self.input
        with Horizontal(id="panes"):
            yield self.list
            yield self.preview
        yield Bar(self._status_bar, id="status", shaded=False)
        yield KeyBar(self.key_hint_for)

    def current_chat_id(self) -> str | None:
        result = self.list.selected
        if result is None:
            return None
        return result.chat if isinstance(result, ChatResult) else result.id

    def current_path(self) -> str | None:
        return self.preview.card.view.selected_path

    def location(self) -> Location:
        chat_id = self._chat_to_select or self.current_chat_id() or ""
        return Location(self.mode, self.input.value, chat_id, is_typing=self.focused is self.input)

    def return_to(self, location: Location) -> None:
        self.mode = "filter" if location.screen == "filter" else "search"
        self._chat_to_select = location.position
        self.input.value = location.subject
        if location.is_typing:
            self.set_focus(self.input)
            self.input.call_later(self.input.action_end)
        self._reload_when_visible()

    # Events

    def on_mount(self) -> None:
        if not self._has_loaded_chats:  # A saved search may have been put back already.
            self._chats = self.services.own_archive.chats(limit=_CHATS_IN_FIRST_FRAME)
            self.list.show(self._chats)
        self.services.index_events.subscribe(self, self._on_index_event)
        self._team_switch.start()
        self._update_layout()
        self.call_after_refresh(self._reload_when_visible)
        if self._starts_in_team:
            self.call_after_refresh(self.action_team)

    def on_resize(self) -> None:
        self._update_layout()

    def on_descendant_focus(self) -> None:
        self._update_layout()

    def on_screen_resume(self) -> None:
        self.services.indexer.follow([])
        self.searcher.mark_lenses_outdated()
        if self._needs_reload:
            self._reload_when_visible()

    def on_screen_suspend(self) -> None:
        self._team_switch.stop_connecting()

    def on_input_changed(self) -> None:
        self._spelling_suggestion = None
        if self.services.shown_team:
            self.redraw_bars()
        self.start_worker(self._update_list, group="list")
        self.refresh_bindings()

    def on_input_submitted(self) -> None:
        self.action_open()

    def on_cursor_canvas_moved(self, event: CursorCanvas.Moved) -> None:
        if event.widget is self.list:
            self._selection_changed()

    def _on_index_event(self, event: IndexEvent) -> None:
        self.redraw_bars()
        if event.changed or event.idle or self.services.indexer.is_stopped:
            self._reload_when_visible()
        if event.idle:
            self.searcher.archive_changed()

    def _on_embedding_progress(self) -> None:
        if self.is_attached and self.app.is_running:
            self.redraw_bars()

    def _on_hits_outdated(self) -> None:
        if self.is_attached and self.app.is_running:
            self.redraw_bars()
            self.start_worker(self._update_list, group="list")

    # Actions

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_typing = self.focused is self.input
        if action in _ACTIONS_NEEDING_CHATS:
            return bool(self._chats)
        if action in ("add", "pause"):
            return not (self.services.is_demo or self.services.shown_team)
        if action == "team":
            return not self.services.is_demo
        if action == "meaning":
            return self.mode == "search" and (is_typing or self.searcher.by_meaning)
        if action == "search":
            return not is_typing
        if action in ("next_moment", "previous_moment"):
            return self.list.moment_count > 1
        if action == "respell":
            return self._spelling_suggestion is not None
        if action == "clear":
            return bool(self.input.value) or self.focused is not self.list
        return True

    def action_open(self) -> None:
        self.start_worker(self._open_selected, group="open")

    def action_search(self) -> None:
        self._start_typing("search")

    def action_filter(self) -> None:
        self._start_typing("filter")

    def action_next_moment(self) -> None:
        self.list.step_moment(1)

    def action_previous_moment(self) -> None:
        self.list.step_moment(-1)

    def action_meaning(self) -> None:
        self.start_worker(self.searcher.toggle_meaning, group="meaning")

    def action_respell(self) -> None:
        if self._spelling_suggestion:
            self.input.value = self._spelling_suggestion
            self.input.action_end()

    def action_sort(self) -> None:
        self._longest_first = not self._longest_first
        self.start_worker(self._update_list, group="list")

    def action_clear(self) -> None:
        if self.focused is not self.preview.view:
            self.input.value = ""
            self.mode = "search"
        self._focus_pane(preview=False)

    def action_switch_pane(self) -> None:
        self._focus_pane(preview=self.focused is self.list and bool(self.list.items))

    def action_lenses(self) -> None:
        self.start_worker(partial(prompts.open_any_lens, self.app), group="open")

    def action_projects(self) -> None:
        self.app.navigator.open_projects(self.current_project())

    def action_stats(self) -> None:
        from fieldterm.screens.archive.stats import StatsScreen

        self.app.push_screen(StatsScreen())

    def action_ask(self) -> None:
        from fieldterm.screens.archive.recall import RecallScreen

        self.app.push_screen(RecallScreen())

    def converse(self) -> None:
        from fieldterm.screens.archive.recall import RecallScreen

        self.app.push_screen(RecallScreen(by_voice=True))

    def action_week(self) -> None:
        self.start_worker(lambda: write_week_story(self.app), group="open")

    def action_story(self) -> None:
        self.run_on_current_chat(lambda chat: write_story(self.app, chat.project))

    def action_open_name(self) -> None:
        self.start_worker(partial(prompts.open_by_name, self.app), group="open")

    def action_add(self) -> None:
        self.start_worker(partial(prompts.add_path, self.app))

    def action_pause(self) -> None:
        if self.services.indexer.is_stopped:
            self.app.start_indexing([])
        else:
            self.app.stop_indexing()

    def action_team(self) -> None:
        self._team_switch.toggle()

    def action_demo(self) -> None:
        self.app.navigator.quit(toggle_demo=True)

    def action_quit(self) -> None:
        self.app.navigator.quit()

    async def _open_selected(self) -> None:
        if self._shown_query != self._current_query():  # Enter came before the results.
            await self._update_list()
        result = self.list.selected
        if result is None:
            return
        if isinstance(result, ChatResult):
            await self.app.navigator.open_moment(result, result.hits[self.list.moment_index])
        else:
            await self.app.navigator.open_chat(result.id)
        if self.focused is self.input:
            self._focus_pane(preview=False)  # When the user comes back, keys are commands again.

    def _start_typing(self, mode: Mode) -> None:
        if mode != self.mode:
            self.mode = mode
            self.input.value = ""
        self.set_focus(self.input)

    # The list

    def _current_query(self) -> ListQuery:
        return ListQuery(self.mode, self.input.value, self._longest_first)

    def _reload_when_visible(self) -> None:
        self._needs_reload = not self.is_current
        if self.is_current:
            self._chats_refresher.request()

    def _archive_switched(self) -> None:
        """Drop what came from the other archive. The query stays, and so does the selected chat."""
        for group in ("default", "list", "open", "preview", "spelling", "meaning"):
            self.workers.cancel_group(self, group)
        self._chats_refresher = Refresher(self, self._load_chats)
        self.searcher.stop_meaning()
        self.searcher.mark_lenses_outdated()
        self._chat_to_select = self.current_chat_id() or ""
        self._chats = []
        self._has_loaded_chats = False
        self.list.empty_text = Text(_LOADING)
        self.list.show([])
        self.preview.clear(self.services.image_reader)
        self._update_layout()
        self._reload_when_visible()

    async def _load_chats(self) -> None:
        try:
            self._chats = await self.app.run_in_thread(self.services.archive.chats)
        except FieldtermError as error:
            if not self.services.shown_team:
                raise
            self._team_switch.report(error)
            return
        self._team_switch.problem = ""
        self._people.learn(self._chats)
        self.list.person_width = name_column_width(self._chats)
        self._has_loaded_chats = True
        await self._update_list()
        self._update_layout()

    async def _update_list(self) -> None:
        """Fill the list with all chats, the filtered chats, or the results of the search."""
        query = self._current_query()
        chats = self._chats
        is_whole_archive = self._has_loaded_chats
        if query.longest_first:
            chats = sorted(chats, key=lambda chat: (-chat.user_turns, -chat.blocks))
        results: Sequence[Result] = chats
        empty_text = Text("Nothing found.")
        if not chats:
            empty_text = self._empty_archive_text()
        elif query.text.strip() and query.mode == "filter":
            results = await self.app.run_locally(fuzzy_filter, chats, query.text, filter_text)
        elif query.text.strip():
            results, query_error = await self.searcher.search(query.text, chats)
            if query_error:
                empty_text = Text(query_error, self.app.theme_styles.warning)
            elif not results:
                empty_text = self._nothing_found_text()
                self.start_worker(partial(self._suggest_spelling, query), group="spelling")

        if query == self._current_query():  # Otherwise the user has typed more in the meantime.
            self.list.empty_text = empty_text
            self.list.show_results(results, keep_selection=query == self._shown_query)
            self._shown_query = query
            if self._chat_to_select and is_whole_archive:
                self.list.select_chat(self._chat_to_select)
                self._chat_to_select = ""
        self._selection_changed()

    def _selection_changed(self) -> None:
        if self._could_step_moments != (self.list.moment_count > 1):
            self._could_step_moments = not self._could_step_moments
            self.refresh_bindings()
        self.redraw_bars()
        self._update_preview()

    def _nothing_found_text(self) -> Text:
        meaning_key = self.app.key_label("archive.meaning", "ctrl+s")
        if self.searcher.by_meaning or self.services.shown_team:
            meaning_key = ""
        return nothing_found_message(meaning_key, self.app.theme_styles)

    async def _suggest_spelling(self, query: ListQuery) -> None:
        suggestion = await self.searcher.suggest_spelling(query.text)
        if suggestion and query == self._current_query():
            self._spelling_suggestion = suggestion
            accept_key = self.app.key_label("archive.respell", "ctrl+r")
            self.list.empty_text = spelling_message(suggestion, accept_key, self.app.theme_styles)
            self.list.redraw()
            self.refresh_bindings()

    def _empty_archive_text(self) -> Text:
        if not self._has_loaded_chats:
            return Text(_LOADING)
        if self.services.shown_team:
            team_key = self.app.key_label("archive.team", "t")
            return empty_team_message(team_key, self.app.theme_styles)
        indexer = self.services.indexer
        if not (indexer.is_up_to_date or indexer.is_stopped or self.services.is_demo):
            return Text(_LOADING)
        return empty_archive_message(
            all_roots(self.services.own_archive),
            indexer.skipped_count,
            add_key=self.app.key_label("archive.add", "a"),
            demo_key=self.app.key_label("archive.demo", "D"),
            theme=self.app.theme_styles,
        )

    # The preview

    def _update_preview(self) -> None:
        self.start_worker(self._load_preview, group="preview")

    async def _load_preview(self) -> None:
        if not self.preview.display:
            return
        await asyncio.sleep(_PREVIEW_DELAY_SECONDS)  # A held key passes rows without loading them.
        result = self.list.selected
        if result is None:
            self.preview.show_chat(None)
        elif isinstance(result, ChatResult):
            moment = result.hits[self.list.moment_index]
            chat = await self._load_around(moment)
            self.preview.show_hit(chat, moment.address, matcher_of(result.hits))
        else:
            self.preview.show_chat(result)

    async def _load_around(self, moment: Moment) -> Chat | None:
        archive = self.services.archive
        if info := await self.app.run_in_thread(archive.get, moment.chat):
            return await self.app.run_in_thread(archive.excerpt, info, moment.chunk)
        # The moment is in a lens, whose file may have been deleted since the search.
        with suppress(FieldtermError):
            return await self.app.run_in_thread(self.services.library.open_chat, moment.chat)
        return None

    # Layout and bars

    def _focus_pane(self, preview: bool) -> None:
        self.list.display = True
        self.preview.display = True
        self.set_focus(self.preview.view if preview else self.list)
        self._update_layout()

    def _update_layout(self) -> None:
        preview_is_focused = self.focused is self.preview.view
        self.set_class(self.is_narrow, "-narrow")
        self.list.display = not (self.is_narrow and preview_is_focused)
        shows_preview = preview_is_focused or (bool(self._chats) and not self.is_narrow)
        may_be_outdated = not self.preview.display or self.preview.is_empty
        if shows_preview and (may_be_outdated or preview_is_focused):
            self._update_preview()
        self.preview.display = shows_preview

        hints = {
            "archive.switch_pane": "preview" if self.focused is self.list else "list",
            "whole.card": "",
            "whole.diff": "diff" if preview_is_focused else "",
            "archive.team": self._team_switch.key_hint,
            "archive.meaning": "" if self.services.shown_team else "meaning",
            "archive.demo": "" if self._chats or self.services.shown_team else "demo",
        }
        if self.focused is self.preview.card.view:  # Make room for the card's own keys.
            hints |= dict.fromkeys(_LIST_KEY_IDS, "")
        self.key_hints = hints
        self.refresh_bindings()
        if self.focused is self.input:
            self.input.placeholder = _PLACEHOLDERS[self.mode]
        else:
            search_key = self.app.key_label("archive.search", "/")
            self.input.placeholder = f"press {search_key} to look through every chat"
        self.redraw_bars()

    def _mode_label(self, theme: ThemeStyles) -> BarText:
        by_meaning = self.mode == "search" and self.searcher.by_meaning
        return Text("meaning" if by_meaning else self.mode, theme.lens), Text()

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        count = format_count(len(self._chats), "chat")
        left = Text("fieldterm", theme.strong)
        if self.services.shown_team:
            left = Text.assemble(left, ("  team", theme.lens))
        left = Text.assemble(left, (f"  {count}", theme.muted))
        if self._longest_first:
            left.append(", longest first", theme.muted)
        if self.services.is_demo:
            left.append("  demo: all of this is invented", theme.lens)
        if not (self.is_narrow and self._chats):
            return left, Text()
        names = ["Results" if self.input.value else "Chats", "Preview"]
        return left, tabs(names, 1 if self.focused is self.preview.view else 0, theme)

    def _status_bar(self, theme: ThemeStyles) -> BarText:
        if team_status := self._team_switch.status(theme):
            return team_status
        if self.services.shown_team:
            if self.focused is self.input and (people := self._people.candidates(self.input.value)):
                return Text("  ".join(people), theme.lens), Text("→ completes", theme.muted)
            return Text(self._count_of_results(), theme.muted), Text()
        if embedding_status := self.searcher.embedding_status(theme):
            return embedding_status
        indexer = self.services.indexer
        is_searching = self.mode == "search" and bool(self.input.value)
        pause_key = self.app.key_label("archive.pause", "x")
        if indexer.progress:
            if not is_searching:
                note = f"{pause_key} stops"
            elif indexer.progress.stage == "tools":
                note = "not searched yet: tool output"
            else:
                note = "not searched yet: older chats, tools"
            return progress_bar(indexer.progress, theme), Text(note, theme.muted)
        if indexer.is_stopped:
            warning = f"Indexing is stopped; search may miss things. {pause_key} restarts it."
            return Text(warning, theme.warning), Text()

        skipped = ""
        if indexer.skipped_count:
            skipped = f"{indexer.skipped_count:,} skipped: see `fieldterm doctor`"
        return Text(self._count_of_results(), theme.muted), Text(skipped, theme.faint)

    def _count_of_results(self) -> str:
        if not (self.input.value and self.list.items):
            return ""
        count = len(self.list.items)
        text = format_count(count, "chat")
        if self.list.moment_count and count == MAX_CHATS:
            text = f"the best {text}"
        if self.list.moment_count > 1:
            text += f" · moment {self.list.moment_index + 1} of {self.list.moment_count}"
        return text
