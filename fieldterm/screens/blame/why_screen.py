"""The why screen: the chats that made a commit, and the request behind each one's part."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.binding import BindingType
from textual.widget import Widget

from fieldterm.chatlog.attribution.git import Repository
from fieldterm.chatlog.attribution.model import EVIDENCE_TEXT, Contribution, Why
from fieldterm.chatlog.attribution.why import why
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.chatlog.views import local_time
from fieldterm.screens.blame.checkouts import run_with_git
from fieldterm.screens.blame.format import SHORT_HASH, request_lines
from fieldterm.screens.keys import key
from fieldterm.screens.list_screen import ListScreen
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText
from fieldterm.screens.widgets.block_preview import BlockPreview
from fieldterm.screens.widgets.canvas import left_and_right
from fieldterm.screens.widgets.people import with_person
from fieldterm.screens.widgets.row_list import RowList


class WhyScreen(ListScreen[Contribution]):
    ABOUT = (
        "These are the chats that made the commit, the likeliest first. Under each is what that"
        " rests on, and below the list are the selected chat's request and its evidence."
    )
    LOADING = "Looking for the chats that made it…"
    LINES_PER_ITEM = 2
    NEEDS_WORK = True
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "why.open", "Open the evidence, and the lens over it if there is one", "open"),
        key("r", "why.request", "Open the request that led to it", "request"),
        key("n", "why.next", "Show this chat's next block of evidence", "next block"),
    ]

    def __init__(self, project: str, source: Repository | Why, commit: str) -> None:
        """`source` is the checkout that has the commit, or else what the logs alone say of it."""
        super().__init__(RowList(_contribution_row, id="list"))
        self.preview = BlockPreview(self.services)
        self._project = project
        self._source = source
        self._commit = commit
        self._answer: Why | None = None
        self._block_index = 0

    def current_project(self) -> str:
        return self._project

    def panes(self) -> list[Widget]:
        summary = Bar(self._summary_bar, id="summary", shaded=False)
        return [summary, self.list, self.details, self.preview]

    async def load(self) -> None:
        if isinstance(self._source, Why):
            self._answer = self._source
        else:
            find_chats = partial(why, self.services.archive, revision=self._commit)
            self._answer = await run_with_git(self.app, self._source, find_chats)
        reason = "It may have been written by hand, or in a chat that you do not have."
        if self._answer.is_merge and not self._answer.lines:
            reason = "It is a merge, with no changes of its own."
        self.list.empty_text = Text.assemble(
            "No chat in the archive made this commit.\n", (reason, self.app.theme_styles.muted)
        )
        self.list.show(self._answer.chats)

    def selection_changed(self) -> None:
        self._block_index = 0
        super().selection_changed()
        self._update_preview()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        chat = self.list.selected
        if action == "open":
            return chat is not None
        if action == "request":
            return bool(chat and chat.request_address)
        if action == "next":
            return bool(chat and len(chat.addresses) > 1)
        return True

    def action_open(self) -> None:
        if chat := self.list.selected:
            self._open(chat, chat.addresses[self._block_index] if chat.addresses else None)

    def action_request(self) -> None:
        if chat := self.list.selected:
            self._open(chat, chat.request_address)

    def action_next(self) -> None:
        if chat := self.list.selected:
            self._block_index = (self._block_index + 1) % len(chat.addresses)
            self.details.redraw()
            self._update_preview()

    def _update_preview(self) -> None:
        chat = self.list.selected
        if chat and chat.addresses:
            self.preview.show_block(chat.chat, chat.addresses[self._block_index])

    def _open(self, chat: Contribution, address: str | None) -> None:
        self.start_worker(partial(self.app.navigator.open_with_lens, chat.chat, address), "open")

    def title_bar(self, theme: ThemeStyles) -> BarText:
        title = Text.assemble(
            ("why", theme.strong), (f"  {self._commit[:SHORT_HASH]}", theme.muted)
        )
        if self._answer is None:
            return title, Text()
        size = format_count(self._answer.lines, "line")
        if isinstance(self._source, Why):
            size = "from the logs alone"
        return title, Text(f"{size} · {local_time(self._answer.time)}", theme.muted)

    def _summary_bar(self, theme: ThemeStyles) -> BarText:
        subject = self._answer.subject if self._answer else ""
        return Text(one_line(subject, 400), theme.strong), Text()

    def detail_lines(
        self, item: Contribution, width: int, height: int, theme: ThemeStyles
    ) -> Iterator[Text]:
        position = ""
        if len(item.addresses) > 1:
            position = f"block {self._block_index + 1} of {len(item.addresses)}"
        name = Text(one_line(item.name, 200), theme.muted)
        yield left_and_right(name, Text(position, theme.faint), width)
        yield from request_lines(item.request, item.person, width, height - 1, theme)


def _contribution_row(chat: Contribution, width: int, theme: ThemeStyles) -> list[Text]:
    lines = format_count(chat.lines, "line") if chat.lines else ""
    is_firm = chat.evidence in ("commit", "lines")
    title = with_person(Text(one_line(chat.title, 200)), chat.person, theme)
    return [
        left_and_right(title, Text(lines, theme.muted), width),
        Text(f"  {EVIDENCE_TEXT[chat.evidence]}", theme.reply if is_firm else theme.warning),
    ]
