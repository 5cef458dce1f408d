"""The lens viewer: a column for each level, with a band from each block to its evidence."""

from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.events import DescendantFocus

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.search.matching import Matcher
from fieldterm.chatlog.text import counted, one_line
from fieldterm.lenses.names import split_series
from fieldterm.screens.dialogs import Choice, Picker
from fieldterm.screens.ink import Ink
from fieldterm.screens.keys import key
from fieldterm.screens.lenses import writing
from fieldterm.screens.lenses.block_editor import BlockDraft
from fieldterm.screens.lenses.chain import Level, load_chain
from fieldterm.screens.lenses.ribbon import Ribbon
from fieldterm.screens.reading.chat_screen import ChatScreen
from fieldterm.screens.widgets.bars import Bar, KeyBar, tabs
from fieldterm.screens.widgets.transcript import Transcript

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp

_NARROWEST_COLUMN = 38


async def open_lens(
    app: "FieldtermApp",
    name: str,
    address: str | None = None,
    matcher: Matcher | None = None,
    *,
    below: Chat | None = None,
    citing: str | None = None,
) -> None:
    """Open `CHAT#LENS` at one of its blocks, or at the one `citing` an address below."""
    levels = await app.in_thread(load_chain, app.library, name, below)
    address = address or next(iter(levels[0].cited_by.get(citing or "", [])), None)
    if address:
        levels[0].chat.locate(address)
    await app.push_screen(LensViewer(levels, address, matcher))


async def choose_lens(app: "FieldtermApp", chat: Chat) -> str | None:
    names = await writing.lens_names(app, chat)
    if not names:
        draft, write = app.key_for("lens.draft", "d"), app.key_for("lens.write", "w")
        app.tell(f"No lens over this yet. {draft} drafts one; {write} writes a block by hand.")
    if len(names) < 2:
        return next(iter(names), None)
    return await app.push_screen_wait(Picker("Zoom out to", [Choice(n, n) for n in names]))


async def choose_any_lens(app: "FieldtermApp") -> None:
    def choices() -> list[Choice[str]]:
        titles = {chat.id: chat.title for chat in app.archive.chats(sub_agents=True)}
        return [
            Choice(f"{e.chat_id}#{e.name}", f"{e.chat_name}#{e.name}", titles.get(e.chat_id, ""))
            for e in app.library.lenses()
        ]

    if not (listed := await app.in_thread(choices)):
        app.tell(
            f"No lenses yet. Open a chat and press {app.key_for('lens.draft', 'd')} to draft one."
        )
    elif name := await app.push_screen_wait(Picker("Lenses", listed)):
        await open_lens(app, name)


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
        yield Bar(self._title, id="title")
        yield Horizontal(*self._panes(), id="panes")
        yield Bar(self._status, id="status", raised=False)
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
        """Lay the band through the cursor: up to the blocks that cite it, and down to the chat."""
        levels, columns = self.levels, self.columns
        bands = [[block.address for block in self.transcript.blocks_at_cursor] for _ in levels]
        for n in range(self.level - 1, -1, -1):
            citing = _through(levels[n].cited_by, bands[n + 1])
            bands[n] = [a for a in citing if a == columns[n].address] or citing[:1]
        for n in range(self.level + 1, len(levels)):
            bands[n] = _through(levels[n - 1].cites, bands[n - 1])
        if self.level and (self.level == len(levels) - 1):
            bands[-1] = _through(levels[-2].cites, bands[-2])
        for n, (column, band) in enumerate(zip(columns, bands, strict=True)):
            before, column.band = column.band, set(band)
            column.bright = (column.band or levels[n - 1].cited_by) if n else None
            if n != self.level and band and (before != column.band or column.address not in band):
                _follow(column, band)
            column.redraw()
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
        self.write_with(lambda chat: writing.refine(self.app, chat, name), below)

    def action_update(self) -> None:
        name, below = self.levels[self.level].lens, self.levels[self.level + 1].chat
        self.write_with(lambda chat: writing.update(self.app, chat, name), below)

    def action_zoom_out(self) -> None:
        async def add_level() -> None:
            if name := await choose_lens(self.app, self.chat):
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
        from fieldterm.screens.reading.reader import open_reader

        chat_id, address = self.levels[-1].chat.info.id, self.columns[-1].address
        self.attempt(lambda: open_reader(self.app, chat_id, address), group="open")

    def action_change(self) -> None:
        if address := self.transcript.address:
            name, index = self.levels[self.level].lens, self.chat.locate(address)[1]
            below = self.levels[self.level + 1].chat
            self.write_with(lambda chat: writing.change_block(self.app, chat, name, index), below)

    def action_edit(self) -> None:
        lens_level = min(self.level, len(self.levels) - 2)
        name, below = self.levels[lens_level].lens, self.levels[lens_level + 1].chat
        self.write_with(lambda chat: writing.edit_outside(self.app, chat, name, []), below)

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
            heading = Bar(partial(self._heading, level), id="heading", raised=False)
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

    def _heading(self, level: Level, ink: Ink) -> tuple[Text, Text]:
        style = (ink.lens if level.lens else ink.reply) + ink.strong
        name = Text(f" {level.lens or one_line(level.chat.info.name, 80)}", style)
        if level.stale:
            return name, Text("stale", ink.warning)
        return name, Text(level.summary or counted(level.chat.info.blocks, "block"), ink.faint)

    def _title(self, ink: Ink) -> tuple[Text, Text]:
        names = [one_line(level.lens, 16) or "chat" for level in self.levels]
        first = max(0, min(self.level - 1, len(names) - 4))
        title = Text(one_line(self.levels[-1].chat.info.title, 200), ink.strong)
        return title, tabs(names[first : first + 4], self.level - first, ink, " › ")

    def _status(self, ink: Ink) -> tuple[Text, Text]:
        level, address, bottom = self.levels[self.level], self.transcript.address, self.columns[-1]
        off_head = bottom.chat is not None and bottom.tip != bottom.chat.head
        right = Text("abandoned branch" * off_head, ink.warning)
        if activity := self.activity():
            return Text(activity, ink.lens), right
        if level.stale:
            return Text(f"stale: {one_line('; '.join(level.stale), 300)}", ink.warning), right
        if level.lens:
            cited = level.cites.get(address or "", [])
            below = self.columns[self.level + 1].rows
            away = sum(below.place_of(address) is None for address in cited)
            words = f"cites {counted(len(cited), 'block')}" + f", {away} on another branch" * bool(
                away
            )
        else:
            words = "" if self.transcript.band else f"'{self.levels[-2].lens}' does not cite this"
        return Text(words, ink.muted), right


def _through(links: dict[str, list[str]], addresses: list[str]) -> list[str]:
    return list(dict.fromkeys(end for address in addresses for end in links.get(address, ())))


def _follow(column: Transcript, band: list[str]) -> None:
    """Scroll to the start of the band, on the current branch unless the band ends on another."""
    chat = column.chat
    assert chat is not None
    node = chat.locate(band[-1])[0].id
    if (tip := chat.tip_through(node)) != column.tip:
        column.show(chat, tip)
    places = (place for place in map(column.rows.place_of, band) if place is not None)
    column.move_to(column.rows.index_at(min(places)))
