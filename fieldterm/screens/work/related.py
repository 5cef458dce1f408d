"""The screen that lists the chats related to one, above the block that shows each relation."""

from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.binding import BindingType
from textual.widget import Widget

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.related import RelatedChat, related_chats
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.chatlog.views import local_time
from fieldterm.screens.keys import key
from fieldterm.screens.list_screen import ListScreen
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import BarText
from fieldterm.screens.widgets.block_preview import BlockPreview
from fieldterm.screens.widgets.canvas import left_and_right
from fieldterm.screens.widgets.people import with_person
from fieldterm.screens.widgets.row_list import RowList


class RelatedScreen(ListScreen[RelatedChat]):
    ABOUT = (
        "These chats share a plan, a history or files with the chat that you came from, closest"
        " first. Below them is the block of the selected chat that shows how it is related."
    )
    LINES_PER_ITEM = 2
    NEEDS_WORK = True
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter,right,l", "related.open", "Open the chat at the block that is shown", "open")
    ]

    def __init__(self, chat: ChatInfo) -> None:
        super().__init__(RowList(_related_row, id="list"))
        self.preview = BlockPreview(self.services)
        self._chat = chat

    def current_project(self) -> str:
        return self._chat.project

    def panes(self) -> list[Widget]:
        return [self.list, self.preview]

    async def load(self) -> None:
        found = await self.app.run_in_thread(related_chats, self.services.archive, self._chat)
        self.list.empty_text = Text(
            "No other chat shares a plan, a history or a file with this one."
        )
        self.list.show(found)

    def selection_changed(self) -> None:
        super().selection_changed()
        if related := self.list.selected:
            self.preview.show_block(related.chat.id, related.address)

    def action_open(self) -> None:
        if related := self.list.selected:
            open_chat = partial(self.app.navigator.open_chat, related.chat.id, related.address)
            self.start_worker(open_chat, "open")

    def title_bar(self, theme: ThemeStyles) -> BarText:
        title = Text.assemble(
            ("Related to ", theme.muted), (one_line(self._chat.title, 200), theme.strong)
        )
        count = format_count(len(self.list.items), "chat") if self.list.items else ""
        return title, Text(count, theme.muted)


def _related_row(related: RelatedChat, width: int, theme: ThemeStyles) -> list[Text]:
    title = with_person(
        Text(one_line(related.chat.labelled_title, 200)), related.chat.person, theme
    )
    date = Text(f" {local_time(related.chat.updated)}", theme.muted)
    style = theme.muted if related.relation == "files" else theme.lens
    return [left_and_right(title, date, width), Text(f"  {one_line(related.reason, 200)}", style)]
