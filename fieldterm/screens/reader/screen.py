"""The reader: one chat's transcript beside its tree of branches."""

import re
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal

from fieldterm.chatlog.addresses import AddressError
from fieldterm.chatlog.branches import TreeRow, branch_ends, tree_rows
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.chatlog.views import format_chat_counts, local_time
from fieldterm.errors import FieldtermError
from fieldterm.screens.dialogs import Choice, Picker
from fieldterm.screens.keys import key
from fieldterm.screens.lenses.actions import choose_lens, lens_names
from fieldterm.screens.lenses.opening import open_lens
from fieldterm.screens.reader.chat_screen import ChatScreen
from fieldterm.screens.reader.timeline import open_timeline
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, KeyBar, tabs
from fieldterm.screens.widgets.branch_tree import BranchTree
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.transcript import Transcript

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp


async def open_reader(
    app: "FieldtermApp", name: str, address: str | None = None, matcher: Matcher | None = None
) -> None:
    """Any chat name; a lens opens in the lens viewer."""
    chat, rows = await app.in_thread(_load, app, name)
    if chat.info.source == "lens":
        await open_lens(app, chat.info.id, address, matcher)
        return
    if address:
        chat.locate(address)
    await app.push_screen(ReaderScreen(chat, rows, address, matcher))


async def open_origin(app: "FieldtermApp", transcript: Transcript) -> None:
    """Of the branch in view, if the agent continued it from another chat."""
    opening = next(
        (block.text for block in transcript.rows.blocks[:1] if block.kind == "context"), ""
    )
    if not (found := re.match(r"Continued from (.+?) at (\S+) ", opening)):
        raise FieldtermError("This branch does not continue another chat.")
    await open_reader(app, found[1], found[2])


def _load(
    app: "FieldtermApp", name: str, earlier: Chat | None = None
) -> tuple[Chat, list[TreeRow]]:
    chat = app.archive.load(name, earlier) if earlier else app.library.open_chat(name)
    return chat, tree_rows(chat)


class ReaderScreen(ChatScreen):
    ABOUT = (
        "One branch of a chat, each block with its address. The tree shows every request and fork:"
        " ● is on the branch that the chat went on with, ○ was abandoned, and ↻ is a reply that"
        " was asked for again. A lens is a short chat written over this one, citing its blocks."
    )
    CSS_PATH = "reader.tcss"
    AUTO_FOCUS = "#transcript"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "reader.enter", "Unfold or fold; in the tree, read from here", "unfold"),
        key("z", "reader.zoom_out", "Zoom out to a lens over this chat", "lens"),
        key("tab,shift+tab", "reader.switch_pane", "Switch between transcript and tree", "tree"),
        key("left,h", "reader.to_tree", "Go to the tree"),
        key("right,l", "reader.to_transcript", "Go to the transcript"),
        key("s", "reader.sub_agent", "Open the sub-agent of this call, or choose one"),
        key("t", "reader.timeline", "Show this branch on a timeline"),
    ]

    def __init__(
        self, chat: Chat, rows: list[TreeRow], address: str | None, matcher: Matcher | None
    ) -> None:
        super().__init__()
        self._transcript = Transcript(id="transcript")
        self.branches = BranchTree(id="tree")
        self._opening = chat, rows, address, matcher
        self._ends = branch_ends(chat)
        self._lenses: list[str] = []
        self._catching_up = Refresher(self, self._catch_up)

    @property
    def transcript(self) -> Transcript:
        return self._transcript

    def compose(self) -> ComposeResult:
        chat, rows, address, matcher = self._opening
        self.transcript.show(chat)
        self.transcript.highlight(matcher)
        if address:
            self.transcript.reveal(address)
        self.branches.show_chat(chat, rows)
        self.branches.follow(self.transcript)
        self.branches.display = not self.is_narrow
        del self._opening
        yield Bar(self._title, id="title")
        with Horizontal(id="panes"):
            yield self.branches
            yield self.transcript
        yield Bar(self._status, id="status", raised=False)
        yield KeyBar()

    def on_mount(self) -> None:
        self.app.indexed.subscribe(self, self._hear_indexer)

    def on_screen_resume(self) -> None:
        self.app.indexer.follow([self.chat.info.path])
        self._hear_indexer(IndexEvent(changed=True))
        self.attempt(self._count_lenses)

    def on_resize(self) -> None:
        self._show_pane(tree=self.focused is self.branches)

    def on_cursor_canvas_moved(self, event: CursorCanvas.Moved) -> None:
        if event.widget is self.transcript:
            self.cursor_moved()
        elif row := self.branches.selected:
            if row.block:
                self.transcript.reveal(row.block.address, unfold=False)
            else:
                self.transcript.show(self.chat, row.node.id)
            self.branches.follow(self.transcript, move=False)
            self.redraw_bars()

    def cursor_moved(self) -> None:
        self.branches.follow(self.transcript)
        self.redraw_bars()

    async def lens_saved(self, chat: Chat, name: str, drafted: bool) -> None:
        self.transcript.redraw()
        await self._count_lenses()
        if drafted:
            await open_lens(self.app, f"{chat.info.id}#{name}", below=chat)

    def action_enter(self) -> None:
        if self.focused is self.branches:
            self._show_pane(tree=False)
        else:
            self.action_fold()

    def action_switch_pane(self) -> None:
        self._show_pane(tree=self.focused is not self.branches)

    def action_to_tree(self) -> None:
        self._show_pane(tree=True)

    def action_to_transcript(self) -> None:
        self._show_pane(tree=False)

    def action_zoom_out(self) -> None:
        async def zoom() -> None:
            if name := await choose_lens(self.app, self.chat):
                lens = f"{self.chat.info.id}#{name}"
                await open_lens(self.app, lens, below=self.chat, citing=self.transcript.address)

        self.attempt(zoom, group="open")

    def action_sub_agent(self) -> None:
        async def descend() -> None:
            archive, here = self.app.archive, self.transcript.blocks_at_cursor
            started = [block.tool.child for block in here if block.tool and block.tool.child]
            if started:
                children = list(filter(None, map(archive.get, started)))
            else:
                children = await self.app.in_thread(
                    archive.chats_where, "parent = ? AND blocks > 0", (self.chat.info.id,)
                )
            if not children:
                why = "The sub-agent's log was not found." if started else "No sub-agents here."
                raise FieldtermError(why)
            choices = [
                Choice(child.id, child.title, format_chat_counts(child)) for child in children
            ]
            chosen: str | None = children[0].id
            if len(children) > 1:
                chosen = await self.app.push_screen_wait(Picker("Sub-agents", choices))
            if chosen:
                await open_reader(self.app, chosen)

        self.attempt(descend, group="open")

    def action_timeline(self) -> None:
        async def show() -> None:
            transcript = self.transcript
            await open_timeline(self.app, self.chat, transcript.tip, transcript.address, jump)

        def jump(address: str | None) -> None:
            if address:
                try:
                    self.transcript.reveal(address)
                except AddressError as error:  # The chat has changed meanwhile.
                    self.app.tell(str(error), "error")
                self._show_pane(tree=False)
                self.cursor_moved()

        self.attempt(show, group="open")

    def _show_pane(self, tree: bool) -> None:
        self.set_class(self.is_narrow, "-narrow")
        self.branches.display = tree or not self.is_narrow
        self.transcript.display = not (tree and self.is_narrow)
        self.set_focus(self.branches if tree else self.transcript)
        self.redraw_bars()

    async def _count_lenses(self) -> None:
        self._lenses = await lens_names(self.app, self.chat)
        self.redraw_bars()

    def _hear_indexer(self, notice: IndexEvent) -> None:
        if notice.changed and self.is_current:
            self._catching_up.request()

    async def _catch_up(self) -> None:
        """Follow a chat that grows. A cursor at its end stays at the end."""
        now = self.app.archive.get(self.chat.info.id)
        if now is None or now == self.chat.info:
            return
        chat, rows = await self.app.in_thread(_load, self.app, now.id, self.chat)
        transcript, old_tip = self.transcript, self.transcript.tip
        on_head = old_tip == self.chat.head or old_tip not in chat.nodes
        at_end = transcript.cursor == len(transcript.rows) - 1 and not transcript.mark
        transcript.show(chat, None if on_head else old_tip)
        if at_end and on_head:
            transcript.action_last()
        self._ends = branch_ends(chat)
        self.branches.show_chat(chat, rows)
        self.cursor_moved()
        self.refresh_bindings()

    def _title(self, ink: ThemeStyles) -> tuple[Text, Text]:
        info = self.chat.info
        if self.is_narrow:
            right = tabs(["Tree", "Chat"], int(self.focused is not self.branches), ink)
        else:
            right = Text(f"{one_line(info.name, 40)} · {format_chat_counts(info)}", ink.muted)
        return Text(one_line(info.labelled_title, 200), ink.strong), right

    def _status(self, ink: ThemeStyles) -> tuple[Text, Text]:
        transcript, chat, left = self.transcript, self.chat, Text()
        if len(self._ends) > 1 and transcript.tip in self._ends:
            current = transcript.tip == chat.head
            which = f"branch {self._ends.index(transcript.tip) + 1} of {len(self._ends)}"
            state = "current" if current else "abandoned"
            left.append(f"{which}, {state}  ", ink.muted if current else ink.warning)
        left.append("source deleted  " * chat.info.source_gone, ink.warning)
        if activity := self.activity():
            left.append(activity, ink.lens)
        elif any(block.tool and block.tool.child for block in transcript.blocks_at_cursor):
            left.append(
                f"{self.app.key_for('reader.sub_agent', 's')} opens the sub-agent", ink.lens
            )
        elif self._lenses:
            left.append(format_count(len(self._lenses), "lens", "lenses"), ink.lens)
        if not transcript.address:
            return left, Text()
        when = local_time(chat.locate(transcript.address)[0].time, "%Y-%m-%d %H:%M")
        return left, Text(f"{when}  {transcript.position}", ink.faint)
