"""The screen that lists every chat that changed one file, above the selected chat's edit."""

import posixpath
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.binding import BindingType
from textual.widget import Widget

from fieldterm.chatlog.projects.overview import FileChange, file_history
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.chatlog.views import local_time
from fieldterm.screens.keys import key
from fieldterm.screens.list_screen import ListScreen
from fieldterm.screens.projects.format import change_line
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import BarText
from fieldterm.screens.widgets.block_preview import BlockPreview
from fieldterm.screens.widgets.grouped_list import GroupedList


class FileHistoryScreen(ListScreen[FileChange]):
    ABOUT = (
        "These are the chats that changed the file, newest first. Below them is one of the"
        " selected chat's edits to it."
    )
    LINES_PER_ITEM = 1
    NEEDS_WORK = True
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter,right,l", "file.open", "Open the chat at this edit", "open"),
        key("n", "file.next", "Show this chat's next edit to the file", "next edit"),
        key("b", "file.blame", "Blame the file: show the chat behind each line", "blame"),
    ]

    def __init__(self, project: str, path: str) -> None:
        super().__init__(
            GroupedList(change_line, lambda change: local_time(change.time), id="list")
        )
        self.preview = BlockPreview(self.services)
        self._project = project
        self._path = path
        self._edit_index = 0

    def current_project(self) -> str:
        return self._project

    def panes(self) -> list[Widget]:
        return [self.list, self.preview]

    async def load(self) -> None:
        archive = self.services.archive
        changes = await self.app.run_in_thread(file_history, archive, self._project, self._path)
        self.list.empty_text = Text("No chat changed this file.")
        self.list.show(changes)

    def selection_changed(self) -> None:
        self._edit_index = 0
        super().selection_changed()
        self._update_preview()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "next":
            return bool(self.list.selected and len(self.list.selected.addresses) > 1)
        return True

    def action_open(self) -> None:
        if change := self.list.selected:
            address = change.addresses[self._edit_index]
            self.start_worker(
                partial(self.app.navigator.open_chat, change.chat.id, address), "open"
            )

    def action_next(self) -> None:
        if change := self.list.selected:
            self._edit_index = (self._edit_index + 1) % len(change.addresses)
            self.redraw_bars()
            self._update_preview()

    def action_blame(self) -> None:
        self.start_worker(partial(self.app.navigator.open_blame, self._project, self._path), "open")

    def _update_preview(self) -> None:
        if change := self.list.selected:
            self.preview.show_block(change.chat.id, change.addresses[self._edit_index])

    def title_bar(self, theme: ThemeStyles) -> BarText:
        folder, name = posixpath.split(one_line(self._path, 400))
        title = Text.assemble((name, theme.strong), (f"  {folder}", theme.muted))
        change = self.list.selected
        if change is None:
            return title, Text()
        chats = format_count(len(self.list.items), "chat")
        position = f"edit {self._edit_index + 1} of {len(change.addresses)}"
        return title, Text(f"{chats} · {position}", theme.muted)
