"""The reader of a long chat. It holds a window, and loads the whole only for what needs it."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextvars import copy_context
from typing import TypeVar

from rich.text import Text

from fieldterm.chatlog.addresses import node_of, split_range
from fieldterm.chatlog.branches import TreeRow, tree_rows
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.store import window as windows
from fieldterm.chatlog.store.window import ChatWindow, blocks_by_chunk, load_window
from fieldterm.screens.reader.screen import ReaderScreen
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import BarText
from fieldterm.screens.widgets.cursor import CursorCanvas

Result = TypeVar("Result")
ReportProgress = Callable[[float], None]

_SECONDS_BETWEEN_REPORTS = 0.1
_LOADING_GROUP = "find"
"""Shared with finding, so that only one slow job runs, and one key cancels either."""


class _CancelledError(Exception):
    """Ends a thread whose result nobody awaits any more."""


class LongChatScreen(ReaderScreen):
    """Once the whole chat has been loaded, this behaves as its base class does."""

    def __init__(
        self, chat: Chat, rows: list[TreeRow], address: str | None, matcher: Matcher | None
    ) -> None:
        super().__init__(chat, rows, address, matcher)
        self._loading = asyncio.Lock()
        self._progress = ""
        self._slid_around: str | None = None
        """The address around which the window was last loaded. Doing so again cannot widen it."""
        self._jumps = 0
        """How many jumps have been started and have not ended."""

    @property
    def _window(self) -> ChatWindow | None:
        return self.chat if isinstance(self.chat, ChatWindow) else None

    # Actions that may need another part of the chat

    def on_cursor_canvas_moved(self, event: CursorCanvas.Moved) -> None:
        window = self._window
        if window is None:
            return
        if event.end:
            self._go_to_end(window, event.widget, event.end)
        elif event.widget is self.branches:
            self.call_later(self._slide_if_near_edge)

    def cursor_moved(self) -> None:
        super().cursor_moved()
        self._slide_if_near_edge()

    def action_back(self) -> None:
        if self._progress:
            self.workers.cancel_group(self, _LOADING_GROUP)
        else:
            super().action_back()

    def action_export(self) -> None:
        self.with_whole_chat(super().action_export)  # A branch is exported by its number.

    def with_whole_chat(self, action: Callable[[], object]) -> None:
        if self._window is None:
            action()
        else:
            self._jump(None, action)

    def with_address(self, address: str, action: Callable[[], object]) -> None:
        window = self._window
        if window is None or node_of(address) in window.nodes:
            action()
        else:
            self._jump(address, action)

    async def load_range(self, item: str) -> None:
        first, last = split_range(item)
        window = self._window
        if window is None or {node_of(first), node_of(last)} <= window.nodes.keys():
            return
        archive = self.services.archive
        node_ids = {node_of(first), node_of(last)}
        chat_id = window.info.id
        found = await self.app.run_in_thread(archive.store.chats.node_chunks, chat_id, [*node_ids])
        if len(found) < len(node_ids):  # The caller reports it, and nothing need be loaded first.
            for address in (first, last):
                if node_of(address) not in found:
                    window.locate(address)
        async with self._loading:
            await self._load_and_show(first if first == last else None)

    def go_to_request(self, direction: int) -> bool:
        if super().go_to_request(direction):
            return True
        window = self._window
        if window is None:
            return False
        if direction > 0:
            may_have_more = self.transcript.tip in window.cut_tips
        else:
            may_have_more = window.requests_before > 0
        if may_have_more:
            self.with_whole_chat(lambda: self.go_to_request(direction))
        return False

    async def find_matches(self, matcher: Matcher) -> tuple[list[str], int]:
        window = self._window
        if window is None:
            return await super().find_matches(matcher)
        archive = self.services.archive
        rows = self.transcript.rows
        cursor = rows[self.transcript.cursor].start
        passed = {block.address for block in rows.blocks[:cursor]}
        cursor_address = self.transcript.address

        def search(report: ReportProgress) -> tuple[list[str], int]:
            addresses: list[str] = []
            first_after_cursor = 0
            for share, blocks in blocks_by_chunk(archive, window.info.id):
                report(share)
                for block in blocks:
                    if block.address == cursor_address:
                        first_after_cursor = len(addresses)
                    if matcher.spans(block.text, 1):
                        addresses.append(block.address)
            return addresses, first_after_cursor

        addresses, index = await self._run_with_progress("Finding", search)
        for later, address in enumerate(addresses[index:], index):
            is_on_branch = rows.position_of(address) is not None and address not in passed
            if is_on_branch or node_of(address) not in window.nodes:
                return addresses, later
        return addresses, 0

    def _go_to_end(self, window: ChatWindow, pane: CursorCanvas, end: windows.End) -> None:
        """Finish a move that has only reached an end of the window."""
        is_on_head = pane is self.branches or self.transcript.tip == window.head
        tip = window.head if is_on_head else self.transcript.tip
        has_end = window.has_start if end == "start" else tip not in window.cut_tips
        if self._jumps or not has_end:
            self._jump(end if is_on_head else None, lambda: self._move_to_end(pane, end))

    # Loading

    def _jump(self, around: str | None, then: Callable[[], object]) -> None:
        """Load the window around an address or at an end, or for None the whole chat."""

        async def jump() -> None:
            self._jumps += 1
            try:
                async with self._loading:
                    await self._load_and_show(around)
                    then()
            finally:
                self._jumps -= 1

        self.start_worker(jump, group=_LOADING_GROUP)

    def _slide_if_near_edge(self) -> None:
        if self._is_near_edge():
            self.request_reload()

    def _is_near_edge(self) -> bool:
        window = self._window
        transcript = self.transcript
        if window is None or self._jumps or transcript.address == self._slid_around:
            return False
        distance = windows.MARGIN_ROWS // 2
        if not window.has_start and transcript.cursor < distance:
            return True
        rows_after = len(transcript.rows) - transcript.cursor
        return transcript.tip in window.cut_tips and rows_after < distance

    async def reload_chat(self) -> None:
        """Load the window again if the chat has changed, or if the cursor is near its edge."""
        async with self._loading:
            window = self._window
            if window is None:
                await super().reload_chat()
                return
            archive = self.services.archive
            info = await self.app.run_in_thread(archive.get, window.info.id)
            if info is None or (info == window.info and not self._is_near_edge()):
                return
            was_at_end = self._is_at_end(window)
            around = "end" if was_at_end else self.transcript.address or "start"
            self._slid_around = self.transcript.address
            loaded = await self._load_window(around)
            if loaded is None:
                if not self._jumps:
                    self._jump(None, self.transcript.action_last if was_at_end else lambda: None)
                return
            is_at_end = self._is_at_end(window)
            chat, rows = loaded
            if is_at_end or node_of(self.transcript.address or "") in chat.nodes:
                self._show_part(chat, rows, to_end=is_at_end)
            elif not self._jumps:  # The cursor has moved on meanwhile.
                self.request_reload()

    def _is_at_end(self, window: ChatWindow) -> bool:
        transcript = self.transcript
        if transcript.mark or transcript.tip != window.head or window.head in window.cut_tips:
            return False
        return transcript.cursor == len(transcript.rows) - 1

    async def _load_and_show(self, around: str | None) -> None:
        if self._window is None:
            return
        self._slid_around = None
        loaded = await self._load_window(around) if around else None
        chat, rows = loaded or await self._load_whole()
        self._show_part(chat, rows, to_end=False, keeps_branch=around is None or loaded is None)

    async def _load_window(self, around: str) -> tuple[Chat, list[TreeRow]] | None:
        """None if the whole chat is needed, as it is for a marked range that leaves the window."""
        archive = self.services.archive
        chat_id = self.chat.info.id
        mark = self.transcript.mark

        def load() -> tuple[Chat, list[TreeRow]] | None:
            window = load_window(archive, chat_id, around)
            if window is None or (mark and node_of(mark) not in window.nodes):
                return None
            return window, tree_rows(window)

        return await self.app.run_in_thread(load)

    async def _load_whole(self) -> tuple[Chat, list[TreeRow]]:
        archive = self.services.archive
        info = self.chat.info

        def load(report: ReportProgress) -> tuple[Chat, list[TreeRow]]:
            loaded_blocks = 0

            def on_chunk(blocks: int) -> None:
                nonlocal loaded_blocks
                loaded_blocks += blocks
                report(loaded_blocks / info.blocks)

            chat = archive.load(info.id, on_chunk=on_chunk)
            return chat, tree_rows(chat)

        return await self._run_with_progress("Loading the whole chat", load)

    def _show_part(
        self, chat: Chat, rows: list[TreeRow], *, to_end: bool, keeps_branch: bool = True
    ) -> None:
        transcript = self.transcript
        tip = None
        if keeps_branch and transcript.tip != self.chat.head:
            cursor_node = node_of(transcript.address or "")
            node_id = transcript.tip if transcript.tip in chat.nodes else cursor_node
            tip = chat.tip_through(node_id) if node_id and node_id in chat.nodes else None
        transcript.show(chat, tip)
        if to_end:
            self._move_to_end(transcript, "end")
        self.show_tree(rows)

    def _move_to_end(self, pane: CursorCanvas, end: windows.End) -> None:
        if end == "start":
            pane.move_to_start()
        else:
            pane.move_to_end()
        pane.announce_move()

    async def _run_with_progress(
        self, label: str, work: Callable[[ReportProgress], Result]
    ) -> Result:
        """Run `work` in a thread, which ends at its next report if this is cancelled."""
        loop = asyncio.get_running_loop()
        has_ended = threading.Event()
        context = copy_context()  # Textual needs it, and the thread lacks it.
        next_report_at = 0.0

        def show(share: float) -> None:
            if not has_ended.is_set():
                self._progress = f"{label}: {min(share, 1):.0%}"
                self.redraw_bars()

        def report(share: float) -> None:
            nonlocal next_report_at
            if has_ended.is_set():
                raise _CancelledError
            if time.monotonic() >= next_report_at:
                next_report_at = time.monotonic() + _SECONDS_BETWEEN_REPORTS
                loop.call_soon_threadsafe(show, share, context=context)

        show(0)
        try:
            return await self.app.run_in_thread(work, report)
        finally:
            has_ended.set()
            self._progress = ""
            self.redraw_bars()

    # The status bar

    def branch_status(self, theme: ThemeStyles) -> Text:
        window = self._window
        if window is None:
            return super().branch_status(theme)
        if self.transcript.tip != window.head:
            return Text("abandoned branch  ", theme.warning)
        if window.info.branches > 1:
            return Text(f"branch 1 of {window.info.branches}, current  ", theme.muted)
        return Text()

    def _status_bar(self, theme: ThemeStyles) -> BarText:
        left, right = super()._status_bar(theme)
        if self._progress:
            cancel_key = self.app.key_label("screen.back", "esc")
            left = Text(f"{self._progress}  {cancel_key} cancels", theme.lens)
        return left, right
