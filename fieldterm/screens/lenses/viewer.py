"""The lens viewer: a column for each level, with a band from each block to its evidence."""

from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.events import DescendantFocus

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.lenses.names import split_series
from fieldterm.screens.keys import key
from fieldterm.screens.lenses import actions, headings
from fieldterm.screens.lenses.band import lay_band
from fieldterm.screens.lenses.block_editor import BlockDraft
from fieldterm.screens.lenses.levels import Level, load_chain
from fieldterm.screens.lenses.ribbon import Ribbon
from fieldterm.screens.reader.chat_screen import ChatScreen
from fieldterm.screens.widgets.bars import Bar, KeyBar
from fieldterm.screens.widgets.transcript import Transcript

_NARROWEST_COLUMN = 38


class LensViewer(ChatScreen):
    ABOUT = (
        "Each column is a lens over the column to its right, down to the chat itself. The band"
        " leads from a block to the stretch that it cites, and the rest is dimmed. Drafting and"
        " writing make a lens over the column that you are in, so lenses stack. A line with !"
        " names a detail that the cited text does not hold, or a citation that has gone stale."
    )
    CSS_PATH = "viewer.tcss"
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        key("right,l,tab", "viewer.zoom_in", "Zoom in to what this block cites", "zoom in"),
        key("left,h,z,shift+tab", "viewer.zoom_out", "Zoom out to the lens above", "zoom out"),
        key("enter", "viewer.enter", "Zoom in; in the chat, unfold or fold"),
        key("c", "viewer.change", "Change this lens block", "change"),
        key("t", "viewer.refine", "Tell a model how to change this lens"),
        key("u", "viewer.update", "Bring this lens up to date with its chat", "update"),
        key("o", "viewer.open", "Open the evidence in the reader"),
    ]

    def __init__(self, levels: list[Level], address: str | None, matcher: Matcher | None) -> None:
        super().__init__()
        self.levels: list[Level] = []
        self.columns: list[Transcript] = []
        self.level = self._leftmost = 0
        self._take(levels)
        self.transcript.highlight(matcher)
        if address:
            self.transcript.reveal(address)

    @property
    def transcript(self) -> Transcript:
        return self.columns[self.level]

    def compose(self) -> ComposeResult:
        yield Bar(partial(headings.title, self), id="title")
        yield Horizontal(*self._panes(), id="panes")
        yield Bar(partial(headings.status, self), id="status", raised=False)
        yield KeyBar()

    def on_mount(self) -> None:
        self._go_to_level(self.level)

    def on_resize(self) -> None:
        self._arrange()

    def on_descendant_focus(self, event: DescendantFocus) -> None:
        if (
            event.widget.has_focus
            and event.widget in self.columns
            and event.widget is not self.transcript
        ):
            self._go_to_level(self.columns.index(event.widget))

    def on_cursor_canvas_moved(self) -> None:
        self.cursor_moved()

    def on_transcript_painted(self) -> None:
        for ribbon in self.query(Ribbon):
            ribbon.redraw()

    def cursor_moved(self) -> None:
        lay_band(self.levels, self.columns, self.level)
        self.on_transcript_painted()
        self.redraw_bars()

    async def lens_saved(self, chat: Chat, name: str, drafted: bool) -> None:
        saved, top = f"{chat.info.id}#{name}", self.levels[0].chat.info.id
        in_chain = any(level.chat.info.id == saved for level in self.levels)
        await self._show_chain(top if in_chain else saved, saved if drafted else self.chat.info.id)

    def block_draft(self, chat: Chat) -> BlockDraft:
        draft = super().block_draft(chat)
        if self.level and chat is self.chat and not draft.text:
            draft.lens = self.levels[self.level - 1].lens
        return draft

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        level = self.levels[self.level]
        if action == "update":
            return bool(level.stale)
        if action in ("change", "refine", "zoom_in"):
            return bool(level.lens or (action == "zoom_in" and self._member_lens()))
        return super().check_action(action, parameters)

    def action_zoom_in(self) -> None:
        from fieldterm.screens.lenses.opening import open_lens

        if below := self._member_lens():
            self.attempt(lambda: open_lens(self.app, *below), group="open")
        else:
            self._go_to_level(self.level + 1)

    def _member_lens(self) -> tuple[str, str] | None:
        """In a series of lenses: the one that the cursor is in, and the block's address there."""
        chat, address = self.transcript.chat, self.transcript.address
        if not (chat and address and chat.info.source == "series"):
            return None
        (node, index), lens = chat.locate(address), split_series(chat.info.id)[1]
        return (f"{node.label}#{lens}", f"lens:{lens}.b{index}") if lens else None

    def action_refine(self) -> None:
        name, below = self.levels[self.level].lens, self.levels[self.level + 1].chat
        self.write_with(lambda chat: actions.refine(self.app, chat, name), below)

    def action_update(self) -> None:
        name, below = self.levels[self.level].lens, self.levels[self.level + 1].chat
        self.write_with(lambda chat: actions.update(self.app, chat, name), below)

    def action_zoom_out(self) -> None:
        async def add_level() -> None:
            if name := await actions.choose_lens(self.app, self.chat):
                above = f"{self.chat.info.id}#{name}"
                await self._show_chain(above, above)

        if self.level:
            self._go_to_level(self.level - 1)
        else:
            self.attempt(add_level, group="open")

    def action_enter(self) -> None:
        if self.levels[self.level].lens or self._member_lens():
            self.action_zoom_in()
        else:
            self.action_fold()

    def action_open(self) -> None:
        from fieldterm.screens.reader.screen import open_reader

        chat_id, address = self.levels[-1].chat.info.id, self.columns[-1].address
        self.attempt(lambda: open_reader(self.app, chat_id, address), group="open")

    def action_change(self) -> None:
        if address := self.transcript.address:
            level, below = self.levels[self.level], self.levels[self.level + 1].chat
            name, block = level.lens, level.blocks[self.chat.locate(address)[1]]
            self.write_with(lambda chat: actions.change_block(self.app, chat, name, block), below)

    def action_edit(self) -> None:
        lens_level = min(self.level, len(self.levels) - 2)
        name, below = self.levels[lens_level].lens, self.levels[lens_level + 1].chat
        self.write_with(lambda chat: actions.edit_outside(self.app, chat, name, []), below)

    def _take(self, levels: list[Level]) -> None:
        """Show these levels, each where it was if it was on screen before."""
        was_at = {column.chat.info.id: column.address for column in self.columns if column.chat}
        self.levels, self.columns = levels, [Transcript() for _ in levels]
        for level, column in zip(levels, self.columns, strict=True):
            column.notes = level.notes
            column.show(level.chat)
            if address := was_at.get(level.chat.info.id):
                blocks = [block.address for block in level.chat.blocks()]
                column.reveal(address if address in blocks else blocks[-1], unfold=False)

    async def _show_chain(self, top: str, focus: str) -> None:
        levels = await self.app.in_thread(load_chain, self.app.library, top, self.levels[-1].chat)
        # Not in this worker, which a key can cancel: Textual freezes if a removal is cut short.
        self.call_later(self._replace_columns, levels, focus)

    async def _replace_columns(self, levels: list[Level], focus: str) -> None:
        ids, here = [level.chat.info.id for level in levels], self.chat.info.id
        panes = self.query_one("#panes")
        async with panes.batch():
            await panes.remove_children()
            self._take(levels)
            self.level = ids.index(here) if here in ids else 0
            await panes.mount_all(self._panes())
            self.cursor_moved()
            self._go_to_level(ids.index(focus) if focus in ids else 0)

    def _panes(self) -> Iterable[Vertical | Ribbon]:
        ribbons = [Ribbon(left, right) for left, right in pairwise(self.columns)]
        for n, (level, column) in enumerate(zip(self.levels, self.columns, strict=True)):
            heading = Bar(partial(headings.column, level), id="heading", raised=False)
            yield Vertical(heading, column, classes="column lens" if level.lens else "column")
            yield from ribbons[n : n + 1]

    def _go_to_level(self, level: int) -> None:
        if level != self.level:
            self.end_find()
            self.transcript.mark = None
        self.level = level
        self._arrange()
        self.set_focus(self.transcript)
        self.cursor_moved()
        self.refresh_bindings()

    def _arrange(self) -> None:
        """As many columns as fit, with the focused one's evidence in view if it can be."""
        count = max(1, min(len(self.levels), self.app.size.width // _NARROWEST_COLUMN))
        first = min(self.level, max(self._leftmost, self.level + 2 - count))
        self._leftmost = first = min(first, len(self.levels) - count)
        self.set_class(self.is_narrow, "-narrow")
        for n, column in enumerate(self.query(".column")):
            column.display = first <= n < first + count
        for n, ribbon in enumerate(self.query(Ribbon)):
            ribbon.display = first <= n < first + count - 1
