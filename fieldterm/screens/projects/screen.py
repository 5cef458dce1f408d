"""The project screen: a project's chats by day, its commits, and the files most worked on."""

import os
from functools import partial
from typing import Any, ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical

from fieldterm.chatlog.attribution.git import Repository
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.projects.overview import FileActivity, Overview, overview
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.chatlog.views import local_time
from fieldterm.errors import FieldtermError, describe
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.blame.checkouts import (
    ask_for_checkout,
    checkout_at,
    own_checkout,
    run_with_git,
)
from fieldterm.screens.blame.format import SHORT_HASH
from fieldterm.screens.blame.why_screen import WhyScreen
from fieldterm.screens.chat.story_actions import write_story
from fieldterm.screens.dialogs import Choice, Picker
from fieldterm.screens.keys import key
from fieldterm.screens.projects.commits import (
    ListedCommit,
    is_checkout_of,
    list_commits,
    why_from_logs,
)
from fieldterm.screens.projects.file_history import FileHistoryScreen
from fieldterm.screens.projects.format import chat_line, commit_line, file_row, folder_label
from fieldterm.screens.saved_state.model import Location
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar, tabs
from fieldterm.screens.widgets.grouped_list import GroupedList
from fieldterm.screens.widgets.row_list import RowList


class Pane(NamedTuple):
    name: str
    rows: RowList[Any]
    open_hint: str
    """What the footer says that Enter does."""
    empty_message: str


class ProjectScreen(BaseScreen[None]):
    ABOUT = (
        "These are the project's chats by day, its commits, and the files that the most chats"
        " changed. A commit marked ● was made in a chat. The others are the latest in the project's"
        " checkout, if there is one on this machine."
    )
    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = "#chats"
    BINDINGS: ClassVar[list[BindingType]] = [
        key(
            "enter", "project.open", "Open the chat, the commit's why, or the file's chats", "open"
        ),
        key("b", "project.blame", "Blame the file: show the chat behind each line", "blame"),
        key("tab,right,l", "project.next_pane", "Go to the next list", "next"),
        key("shift+tab,left,h", "project.previous_pane", "Go to the previous list"),
        key("slash", "project.find", "Find a row of this list by typing", "find"),
        key("S", "project.story", "Write the project's story, as lenses", "story"),
        key("T", "project.corrections", "List what you keep telling its agents, for an AGENTS.md"),
        key("c", "project.checkout", "Say where the project is checked out"),
        key("escape,q", "screen.back", "Go back", "back"),
    ]

    def __init__(self, project: str) -> None:
        super().__init__()
        self._project = project
        self._overview: Overview | None = None
        self._repository: Repository | None = None
        self._is_reading_git = True
        self.chats: RowList[ChatInfo] = GroupedList(
            chat_line, lambda chat: local_time(chat.updated), id="chats"
        )
        self.commits: RowList[ListedCommit] = GroupedList(
            commit_line, lambda commit: local_time(commit.time), id="commits"
        )
        self.files: RowList[FileActivity] = RowList(file_row, id="files")
        self._panes = [
            Pane("Chats", self.chats, "read", "It has no chats."),
            Pane("Commits", self.commits, "why", "None of its chats made a commit."),
            Pane("Files", self.files, "its chats", "None of its chats changed a file."),
        ]
        self._pane_index = 0

    def current_project(self) -> str:
        return self._project

    def location(self) -> Location:
        return Location("project", self._project)

    def compose(self) -> ComposeResult:
        chats, commits, files = (
            Vertical(Bar(partial(self._heading, pane), id="heading", shaded=False), pane.rows)
            for pane in self._panes
        )
        self._containers = [chats, commits, files]
        self._right_side = Vertical(commits, files, id="right")
        yield Bar(self._title_bar, id="title")
        yield Horizontal(chats, self._right_side, id="panes")
        yield Bar(self._status_bar, id="status", shaded=False)
        yield KeyBar(self.key_hint_for)

    def on_mount(self) -> None:
        self._show_status("Loading…")
        self._focus_pane(0)
        self.start_worker(self._load, group="load")

    def on_resize(self) -> None:
        self._focus_pane(self._pane_index)

    def on_descendant_focus(self) -> None:
        for index, pane in enumerate(self._panes):
            if pane.rows is self.focused and index != self._pane_index:
                self._focus_pane(index)

    # Actions

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        rows = self._panes[self._pane_index].rows
        if action in ("open", "find"):
            return bool(rows.items)
        if action == "blame":
            return rows is self.files and bool(rows.items)
        return True

    def action_story(self) -> None:
        self.start_worker(lambda: write_story(self.app, self._project), group="open")

    def action_corrections(self) -> None:
        from fieldterm.screens.chat.briefing_actions import gather_corrections

        self.start_worker(lambda: gather_corrections(self.app, self._project), group="open")

    def action_open(self) -> None:
        selected = self._panes[self._pane_index].rows.selected
        if isinstance(selected, ChatInfo):
            self.start_worker(partial(self.app.navigator.open_chat, selected.id), group="open")
        elif isinstance(selected, ListedCommit):
            self.start_worker(partial(self._open_commit, selected), group="open")
        elif isinstance(selected, FileActivity):
            self.app.push_screen(FileHistoryScreen(self._project, selected.path))

    def action_blame(self) -> None:
        if file := self.files.selected:
            open_blame = partial(self.app.navigator.open_blame, self._project, file.path)
            self.start_worker(open_blame, group="open")

    def action_next_pane(self) -> None:
        self._focus_pane((self._pane_index + 1) % len(self._panes))

    def action_previous_pane(self) -> None:
        self._focus_pane((self._pane_index - 1) % len(self._panes))

    def action_find(self) -> None:
        self.start_worker(self._find_row, group="open")

    def action_checkout(self) -> None:
        self.start_worker(self._change_checkout, group="open")

    async def _open_commit(self, commit: ListedCommit) -> None:
        app = self.app
        repository = self._repository
        found = await app.run_in_thread(repository.find_commit, commit.hash) if repository else None
        if repository and found:
            await app.push_screen(WhyScreen(self._project, repository, commit.hash))
        elif made := commit.made_in_chat:
            answer = await app.run_in_thread(why_from_logs, self.services.archive, made)
            await app.push_screen(WhyScreen(self._project, answer, commit.hash))
        else:
            app.show_message("The checkout no longer has this commit.", "error")

    async def _find_row(self) -> None:
        pane = self._panes[self._pane_index]
        choices = [Choice(row, *_label_and_detail(row)) for row in pane.rows.items]
        chosen = await self.app.push_screen_wait(Picker(pane.name, choices))
        if chosen in pane.rows.items:
            pane.rows.select(pane.rows.items.index(chosen))

    async def _change_checkout(self) -> None:
        if await ask_for_checkout(self.app, self._project):
            self.start_worker(self._load, group="load")

    # Loading

    async def _load(self) -> None:
        """Show what the archive knows first, because git can be slow."""
        try:
            if self._overview is None:
                await self.services.wait_for_work(self._show_status)
                archive = self.services.archive
                self._overview = await self.app.run_in_thread(overview, archive, self._project)
                self._show_overview(self._overview)
            await self._add_commits_from_git(self._overview)
        except FieldtermError as error:
            self.chats.empty_text = Text("The project could not be loaded.")
            self.chats.redraw()
            self.app.show_message(describe(error), "error")
        self._is_reading_git = False
        self._focus_pane(self._pane_index)

    def _show_status(self, status: str) -> None:
        self.chats.empty_text = Text(status, self.app.theme_styles.muted)
        self.chats.redraw()

    def _show_overview(self, project: Overview) -> None:
        for pane in self._panes:
            pane.rows.empty_text = Text(pane.empty_message, self.app.theme_styles.muted)
        self.chats.show([chat for day in project.days for chat in day.chats])
        self.commits.show(list_commits(project))
        self.files.show(project.files)
        self._focus_pane(self._pane_index)

    async def _add_commits_from_git(self, project: Overview) -> None:
        self._repository = await self.app.run_in_thread(self._find_checkout, project)
        if self._repository is None:
            return
        commits = await run_with_git(self.app, self._repository, partial(list_commits, project))
        selected = self.commits.selected
        index = 0
        if selected and self.commits.index > 0:  # A cursor that was moved stays on its commit.
            subjects = [commit.subject for commit in commits]
            index = subjects.index(selected.subject) if selected.subject in subjects else 0
        self.commits.show(commits, index)

    def _find_checkout(self, project: Overview) -> Repository | None:
        if own := own_checkout(self.services, self._project):
            return own
        # The app may have been opened in another project, whose commits do not belong here.
        current = checkout_at(os.curdir)
        return current if current and is_checkout_of(project, current) else None

    # Layout and bars

    def _focus_pane(self, index: int) -> None:
        self._pane_index = index
        self.set_class(self.is_narrow, "-narrow")
        self.set_displayed(self._right_side, index > 0 or not self.is_narrow)
        for other_index, container in enumerate(self._containers):
            self.set_displayed(container, other_index == index or not self.is_narrow)
        self.set_focus(self._panes[index].rows)
        lacks_checkout = self._repository is None and not self._is_reading_git
        self.key_hints = {
            "project.open": self._panes[index].open_hint,
            "project.next_pane": self._panes[(index + 1) % len(self._panes)].name.lower(),
            "project.checkout": "checkout" if lacks_checkout else "",
        }
        self.refresh_bindings()
        self.redraw_bars()

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        title = Text.assemble((one_line(self._project, 200), theme.strong))
        if self._overview:
            chats = format_count(len(self.chats.items), "chat")
            days = format_count(len(self._overview.days), "day")
            title.append(f"  {chats} on {days}", theme.muted)
        if not self.is_narrow:
            return title, Text()
        return title, tabs([pane.name for pane in self._panes], self._pane_index, theme)

    def _heading(self, pane: Pane, theme: ThemeStyles) -> BarText:
        is_focused = pane is self._panes[self._pane_index]
        style = theme.user + theme.strong if is_focused else theme.muted
        count = f"  {len(pane.rows.items):,}" if pane.rows.items else ""
        return Text.assemble((f" {pane.name}", style), (count, theme.faint)), Text()

    def _status_bar(self, theme: ThemeStyles) -> BarText:
        legend = Text()
        if self.commits.items and (self.focused is self.commits or not self.is_narrow):
            legend = Text.assemble(("●", theme.reply), (" made in a chat", theme.muted))
        if self._repository:
            checkout = f"checkout: {folder_label(str(self._repository.root))}"
        elif self._is_reading_git:
            checkout = ""
        else:
            checkout = "no checkout on this machine"
        return Text(f" {checkout}", theme.faint), legend


def _label_and_detail(row: ChatInfo | ListedCommit | FileActivity) -> tuple[str, str]:
    if isinstance(row, ChatInfo):
        return row.title, local_time(row.updated)
    if isinstance(row, ListedCommit):
        return row.subject, row.hash[:SHORT_HASH]
    return row.path, ""
