"""The reader: one chat's transcript beside its tree of branches."""

from typing import ClassVar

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
from fieldterm.screens.chat.chat_screen import CARD_KEY
from fieldterm.screens.chat.lens_actions import choose_lens, lens_names
from fieldterm.screens.chat.transcript_screen import TranscriptScreen
from fieldterm.screens.dialogs import Choice, Picker
from fieldterm.screens.keys import key
from fieldterm.screens.reader.timeline import TimelineScreen, lay_out_timeline
from fieldterm.screens.reader.trajectory import TrajectoryScreen
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar, tabs
from fieldterm.screens.widgets.branch_tree import BranchTree
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.people import with_person
from fieldterm.screens.widgets.transcript import Transcript


class ReaderScreen(TranscriptScreen):
    ABOUT = (
        "This is one branch of a chat, with the address of each block. The tree shows every"
        " request and fork: ● is on the current branch, ○ was abandoned, and ↻ is a regenerated"
        " reply. A lens is a short chat that summarises this one and cites its blocks."
    )
    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = "#transcript"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "reader.enter", "Unfold or fold; in the tree, read from here", "unfold"),
        key("z", "reader.zoom_out", "Zoom out to a lens over this chat", "lens"),
        key("tab,shift+tab", "reader.switch_pane", "Switch between transcript and tree", "tree"),
        CARD_KEY,
        key("left,h", "reader.to_tree", "Go to the tree"),
        key("right,l", "reader.to_transcript", "Go to the transcript"),
        key("s", "reader.sub_agent", "Open the sub-agent of this call, or choose one"),
        key("t", "reader.timeline", "Show this branch on a timeline"),
        key("T", "reader.trajectory", "Show this branch step by step, with times and costs"),
    ]

    def __init__(
        self, chat: Chat, rows: list[TreeRow], address: str | None, matcher: Matcher | None
    ) -> None:
        """The cursor starts at `address`, and the matches of `matcher` are highlighted."""
        super().__init__()
        self._transcript = Transcript(self.services.image_reader, id="transcript")
        self._transcript.show(chat)
        self._transcript.highlight(matcher)
        if address:
            self._transcript.reveal(address)
        self.branches = BranchTree(id="tree")
        self.branches.show_chat(chat, rows)
        self.branches.follow(self._transcript)
        self._branch_tips = branch_ends(chat)
        self._lens_count = 0
        self._chat_refresher = Refresher(self, self.reload_chat)

    @property
    def transcript(self) -> Transcript:
        return self._transcript

    def compose(self) -> ComposeResult:
        self.branches.display = not self.is_narrow
        yield Bar(self._title_bar, id="title")
        with Horizontal(id="panes"):
            yield self.branches
            yield self.transcript
        yield Bar(self._status_bar, id="status", shaded=False)
        yield KeyBar(self.key_hint_for)

    def on_mount(self) -> None:
        self.services.index_events.subscribe(self, self._on_index_event)

    def on_screen_resume(self) -> None:
        self.services.indexer.follow([] if self.services.shown_team else [self.chat.info.path])
        if self.is_current:
            self.request_reload()
        self.start_worker(self._count_lenses)

    def on_resize(self) -> None:
        self._focus_pane(tree=self.focused is self.branches)

    def on_cursor_canvas_moved(self, event: CursorCanvas.Moved) -> None:
        if event.widget is self.transcript:
            self.cursor_moved()
        elif row := self.branches.selected:
            if row.block:
                self.transcript.reveal(row.block.address, unfold=False)
            else:
                self.transcript.show(self.chat, row.node.id)
            self.branches.follow(self.transcript, move_cursor=False)
            self.redraw_bars()

    def cursor_moved(self) -> None:
        self.branches.follow(self.transcript)
        self.redraw_bars()

    async def lens_saved(self, chat: Chat, name: str, is_draft: bool) -> None:
        self.transcript.redraw()
        await self._count_lenses()
        if is_draft:
            await self.app.navigator.open_lens(f"{chat.info.id}#{name}", loaded_chat=chat)

    def action_enter(self) -> None:
        if self.focused is self.branches:
            self._focus_pane(tree=False)
        else:
            self.action_fold()

    def action_switch_pane(self) -> None:
        self._focus_pane(tree=self.focused is not self.branches)

    def action_to_tree(self) -> None:
        self._focus_pane(tree=True)

    def action_to_transcript(self) -> None:
        self._focus_pane(tree=False)

    def action_zoom_out(self) -> None:
        self.with_whole_chat(lambda: self.start_worker(self._open_lens, group="open"))

    def action_sub_agent(self) -> None:
        self.start_worker(self._open_sub_agent, group="open")

    def action_timeline(self) -> None:
        self.with_whole_chat(lambda: self.start_worker(self._open_timeline, group="open"))

    def action_trajectory(self) -> None:
        self.with_whole_chat(self._open_trajectory)

    def _open_trajectory(self) -> None:
        screen = TrajectoryScreen(self.chat, self.transcript.tip, self.transcript.address)
        self.app.push_screen(screen, self._go_to_chosen_block)

    async def _open_lens(self) -> None:
        if name := await choose_lens(self.app, self.chat):
            await self.app.navigator.open_lens(
                f"{self.chat.info.id}#{name}", loaded_chat=self.chat, citing=self.transcript.address
            )

    async def _open_sub_agent(self) -> None:
        """Open a sub-agent that was started at the cursor, or else any sub-agent of the chat."""
        archive = self.services.archive
        if chat_ids := self._sub_agents_at_cursor():
            found = await self.app.run_in_thread(lambda: list(map(archive.get, chat_ids)))
            sub_agents = [info for info in found if info]
            if not sub_agents:
                raise FieldtermError("The sub-agent's log was not found.")
        else:
            sub_agents = await self.app.run_in_thread(archive.children_of, self.chat.info.id)
            if not sub_agents:
                raise FieldtermError("No sub-agents were started in this chat.")

        chosen: str | None = sub_agents[0].id
        if len(sub_agents) > 1:
            choices = [Choice(info.id, info.title, format_chat_counts(info)) for info in sub_agents]
            chosen = await self.app.push_screen_wait(Picker("Sub-agents", choices))
        if chosen:
            await self.app.navigator.open_chat(chosen)

    def _sub_agents_at_cursor(self) -> list[str]:
        blocks = self.transcript.blocks_at_cursor
        return [block.tool.child for block in blocks if block.tool and block.tool.child]

    def _is_edit_at_cursor(self) -> bool:
        blocks = self.transcript.blocks_at_cursor
        return any(block.tool and block.tool.family == "editing" for block in blocks)

    async def _open_timeline(self) -> None:
        chat = self.chat
        tip = self.transcript.tip
        axis, span = await self.app.run_in_thread(
            lay_out_timeline, chat, tip, self.transcript.address
        )
        await self.app.push_screen(TimelineScreen(chat, tip, axis, span), self._go_to_chosen_block)

    def _go_to_chosen_block(self, chosen_address: str | None) -> None:
        if not chosen_address:
            return
        try:
            self.transcript.reveal(chosen_address)
        except AddressError as error:  # The chat changed while the other screen was open.
            self.app.show_message(str(error), "error")
        self._focus_pane(tree=False)
        self.cursor_moved()

    def _focus_pane(self, tree: bool) -> None:
        """Focus the tree or the transcript. A narrow screen shows only that pane."""
        self.set_class(self.is_narrow, "-narrow")
        self.branches.display = tree or not self.is_narrow
        self.transcript.display = not (tree and self.is_narrow)
        self.set_focus(self.branches if tree else self.transcript)
        self.redraw_bars()

    async def _count_lenses(self) -> None:
        self._lens_count = len(await lens_names(self.app, self.chat))
        self.redraw_bars()

    def _on_index_event(self, event: IndexEvent) -> None:
        if event.changed and self.is_current:
            self.request_reload()

    def request_reload(self) -> None:
        self._chat_refresher.request()

    async def reload_chat(self) -> None:
        """Show the chat's latest state. A cursor at the end of the chat stays at the end."""
        archive = self.services.archive
        info = await self.app.run_in_thread(archive.get, self.chat.info.id)
        if info is None or info == self.chat.info:
            return
        chat = await self.app.run_in_thread(archive.load, info.id, self.chat)
        rows = await self.app.run_in_thread(tree_rows, chat)

        transcript = self.transcript
        follows_head = transcript.tip == self.chat.head or transcript.tip not in chat.nodes
        was_at_end = transcript.cursor == len(transcript.rows) - 1 and not transcript.mark
        transcript.show(chat, None if follows_head else transcript.tip)
        if was_at_end and follows_head:
            transcript.action_last()
        self.show_tree(rows)

    def show_tree(self, rows: list[TreeRow]) -> None:
        """Update the rest of the screen after the transcript has been given a new chat."""
        self._branch_tips = branch_ends(self.chat)
        self.branches.show_chat(self.chat, rows)
        self.cursor_moved()
        self.refresh_bindings()

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        info = self.chat.info
        if self.is_narrow:
            right = tabs(["Tree", "Chat"], 0 if self.focused is self.branches else 1, theme)
        else:
            right = Text(f"{one_line(info.name, 40)} · {format_chat_counts(info)}", theme.muted)
        title = Text(one_line(info.labelled_title, 200), theme.strong)
        return with_person(title, info.person, theme), right

    def branch_status(self, theme: ThemeStyles) -> Text:
        tip = self.transcript.tip
        tips = self._branch_tips
        if len(tips) < 2 or tip not in tips:
            return Text()
        branch = f"branch {tips.index(tip) + 1} of {len(tips)}"
        if tip == self.chat.head:
            return Text(f"{branch}, current  ", theme.muted)
        return Text(f"{branch}, abandoned  ", theme.warning)

    def _status_bar(self, theme: ThemeStyles) -> BarText:
        transcript = self.transcript
        left = Text.assemble(self.branch_status(theme))
        if self.chat.info.source_gone:
            left.append("source deleted  ", theme.warning)

        if status := self.mark_or_find_status():
            left.append(status, theme.lens)
        elif self._sub_agents_at_cursor():
            open_key = self.app.key_label("reader.sub_agent", "s")
            left.append(f"{open_key} opens the sub-agent", theme.lens)
        elif self._is_edit_at_cursor():
            diff_key = self.app.key_label("whole.diff", "=")
            left.append(f"{diff_key} shows the whole change", theme.lens)
        elif self._lens_count:
            left.append(format_count(self._lens_count, "lens", "lenses"), theme.lens)

        if not transcript.address:
            return left, Text()
        node, _ = self.chat.locate(transcript.address)
        time = local_time(node.time, "%Y-%m-%d %H:%M")
        return left, Text(f"{time}  {transcript.position_label}", theme.faint)
