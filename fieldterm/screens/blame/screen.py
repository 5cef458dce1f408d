"""The blame screen: a file in which each line leads to the chat that wrote it."""

import os
from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.binding import BindingType

from fieldterm.chatlog.attribution.blame import blame
from fieldterm.chatlog.attribution.git import Repository
from fieldterm.chatlog.attribution.model import BlamedLine
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.screens.blame.checkouts import ask_for_checkout, run_with_git
from fieldterm.screens.blame.format import SHORT_HASH, request_lines
from fieldterm.screens.blame.line_list import LineList, highlight_file
from fieldterm.screens.blame.why_screen import WhyScreen
from fieldterm.screens.keys import key
from fieldterm.screens.list_screen import ListScreen
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import BarText
from fieldterm.screens.widgets.canvas import left_and_right


class BlameScreen(ListScreen[BlamedLine]):
    ABOUT = (
        "The margin names the chat that wrote each run of lines, and below the file is the request"
        " that led to the selected line. A line marked 'no chat' matches no edit in your archive:"
        " it may have been written by hand, by a command, or in a chat that you do not have."
    )
    LOADING = "Reading the file's history…"
    NEEDS_WORK = True
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "blame.open", "Open the edit, and the lens over it if there is one", "open"),
        key("r", "blame.request", "Open the request that led to this line", "request"),
        key("w", "blame.why", "Show why this line's commit was made", "why commit"),
        key("s", "blame.sub_agent", "Open the edit in the sub-agent that made it", "sub-agent"),
        key("right_square_bracket", "blame.next", "Go to the next chat's lines", "next chat"),
        key("left_square_bracket", "blame.previous", "Go to the previous chat's lines"),
        key("right,l", "blame.right", "Scroll to the right"),
        key("left,h", "blame.left", "Scroll to the left"),
        key("c", "blame.checkout", "Use another checkout of the repository"),
    ]

    def __init__(self, project: str, repository: Repository, path: str, line: int = 1) -> None:
        """`path` starts at the repository's top folder. The cursor starts on `line`."""
        self.lines = LineList(id="list")
        super().__init__(self.lines)
        self._project = project
        self._repository = repository
        self._path = path
        self._first_line = line
        self._attributed_count = 0

    def current_project(self) -> str:
        return self._project

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda theme: self._start_highlighting())

    async def load(self) -> None:
        self.key_hints = {"blame.checkout": "other checkout"}
        find_lines = partial(blame, self.services.archive, path=self._path)
        lines = await run_with_git(self.app, self._repository, find_lines)
        self.key_hints = {}
        self._attributed_count = sum(1 for line in lines if line.chat)
        self.lines.empty_text = Text("The file is empty.")
        self.lines.show(lines, self._first_line - 1)
        self._start_highlighting()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        line = self.lines.selected or BlamedLine(0, "", None)
        requirements = {
            "open": line.chat,
            "request": line.request_address,
            "why": line.commit,
            "sub_agent": line.sub_agent,
            "next": self.lines.chat_count,
        }
        return bool(requirements.get(action, True))

    def action_open(self) -> None:
        if line := self.lines.selected:
            self._open(line.chat, line.address)

    def action_request(self) -> None:
        if line := self.lines.selected:
            self._open(line.chat, line.request_address)

    def action_sub_agent(self) -> None:
        if line := self.lines.selected:
            self._open(line.sub_agent, line.sub_agent_address)

    def action_why(self) -> None:
        line = self.lines.selected
        if line and line.commit:
            self.app.push_screen(WhyScreen(self._project, self._repository, line.commit))

    def action_next(self) -> None:
        self.lines.move_to_next_run(1)

    def action_previous(self) -> None:
        self.lines.move_to_next_run(-1)

    def action_right(self) -> None:
        self.lines.scroll_sideways(1)

    def action_left(self) -> None:
        self.lines.scroll_sideways(-1)

    def action_checkout(self) -> None:
        self.start_worker(self._change_checkout, group="open")

    async def _change_checkout(self) -> None:
        if repository := await ask_for_checkout(self.app, self._project):
            self._repository = repository
            self.reload()

    def _open(self, chat: str | None, address: str | None) -> None:
        if chat:
            self.start_worker(partial(self.app.navigator.open_with_lens, chat, address), "open")

    def _start_highlighting(self) -> None:
        self.start_worker(self._highlight, group="highlight")

    async def _highlight(self) -> None:
        lines = self.lines.items
        theme = self.app.theme_styles
        highlighted = await self.app.run_in_thread(highlight_file, lines, self._path, theme)
        if lines is self.lines.items:
            self.lines.highlighted = highlighted
            self.lines.redraw()

    def title_bar(self, theme: ThemeStyles) -> BarText:
        folder, name = os.path.split(one_line(self._path, 400))
        title = Text.assemble((name, theme.strong), (f"  {folder}", theme.muted))
        if not self.lines.items:
            return title, Text()
        chats = format_count(self.lines.chat_count, "chat")
        lines = format_count(len(self.lines.items), "line")
        return title, Text(f"{self._attributed_count:,} of {lines} from {chats}", theme.muted)

    def detail_lines(
        self, item: BlamedLine, width: int, height: int, theme: ThemeStyles
    ) -> Iterator[Text]:
        commit = Text(item.commit[:SHORT_HASH] if item.commit else "not committed", theme.muted)
        if not item.chat:
            heading = Text("No chat in the archive wrote this line.", theme.muted)
            yield left_and_right(heading, commit, width)
            return
        style = self.lines.chat_style(item.chat, theme) + theme.strong
        if item.sub_agent:
            commit = Text.assemble(("by a sub-agent  ", theme.faint), commit)
        yield left_and_right(Text(one_line(item.title or "", 200), style), commit, width)
        yield from request_lines(item.request, item.person, width, height - 1, theme)
