"""One branch of a chat with a block cursor. Only the rows in view are ever laid out."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, cast

from rich.segment import Segment
from rich.text import Text
from textual.message import Message
from textual.strip import Strip

from fieldterm.chatlog.addresses import node_of
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.screens.widgets.block_lines import BlockPainter, is_long, starts_folded
from fieldterm.screens.widgets.canvas import scroll_marks
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.pictures import picture_lines
from fieldterm.screens.widgets.transcript_renderer import GAP, Look, PictureKey
from fieldterm.screens.widgets.transcript_rows import Rows
from fieldterm.screens.widgets.viewport import Viewport

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp

_MARGINS = 4
_LINES_A_STEP = 3


class Transcript(CursorCanvas):
    class Painted(Message):
        """The band may have moved without the cursor."""

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.chat: Chat | None = None
        self.tip: str | None = None
        self.rows = Rows([], set())
        self.cursor = 0
        self.mark: str | None = None
        """Where a marked range starts. It ends at the cursor."""
        self.band: Container[str] = ()
        """The addresses that are drawn on the band."""
        self.bright: Container[str] | None = None
        """If set, every other block is dimmed."""
        self.notes: Mapping[str, Sequence[str]] = {}
        """Warnings to show under blocks. Set them before `show`."""
        self.matcher: Matcher | None = None
        self._open_rounds: set[str] = set()
        self._expanded: set[str] = set()
        self._look: Look | None = None
        self._view = Viewport(lambda: len(self.rows), lambda index: len(self._row_lines(index)))
        self._seek = False

    @property
    def blocks_at_cursor(self) -> list[Block]:
        return self.rows.blocks_of(self.rows[self.cursor]) if self.rows else []

    @property
    def address(self) -> str | None:
        return next((block.address for block in self.blocks_at_cursor), None)

    @property
    def position(self) -> str:
        """The number of the block at the cursor, and how many the branch has."""
        return f"{self.rows[self.cursor].start + 1:,}/{len(self.rows.blocks):,}"

    @property
    def selection(self) -> list[Block]:
        """The marked range, or else what is at the cursor."""
        span = self._marked_places()
        return self.rows.blocks[span.start : span.stop] if span else self.blocks_at_cursor

    def show(self, chat: Chat | None, tip: str | None = None, opened: Iterable[str] = ()) -> None:
        """Another branch or a newer state of the same chat keeps the cursor where it was.

        A round that begins at one of the addresses in `opened` is unfolded.
        """
        same = chat is not None and self.chat is not None and chat.info.id == self.chat.info.id
        address = self.address if same else None
        on_round = bool(self.rows) and self.rows[self.cursor].is_round
        if not same:
            self._open_rounds, self._expanded, self.mark = set(), set(), None
            self.cursor = self._view.row = self._view.line = 0
        self._open_rounds.update(opened)
        self.chat = chat
        self.tip = (tip or chat.head or next(reversed(chat.nodes), None)) if chat else None
        self.rows = Rows(chat.branch(self.tip) if chat else [], self._open_rounds)
        if self._look:
            self._look.clear()
        place = self.rows.place_of(address or "")
        index = self.cursor if place is None else self.rows.index_at(place)
        if on_round and index and place is not None and self.rows[index - 1].start == place:
            index -= 1
        self._view.row = max(0, self._view.row + index - self.cursor)
        self.cursor = max(0, min(index, len(self.rows) - 1))
        self._seek = self._seek or place is None
        self.redraw()

    def reveal(self, address: str, *, unfold: bool = True) -> None:
        """Put the cursor on a block, on whichever branch it is. Raises AddressError."""
        assert self.chat is not None
        block = self.chat.block(address)
        if self.rows.place_of(block.address) is None:
            self.show(self.chat, self.chat.tip_through(node_of(address)))
        place = self.rows.place_of(block.address) or 0
        if unfold:
            if self.rows[index := self.rows.index_at(place)].is_round:
                self.rows.toggle_round(index)
            if starts_folded(block) or is_long(block):
                self._expanded.add(block.address)
        self.move_to(self.rows.index_at(place))

    def move_to(self, index: int) -> None:
        """Put the cursor on a row, and the row (or its first match) in a good place to read."""
        self.cursor, self._seek = max(0, min(index, len(self.rows) - 1)), True
        self.redraw()

    def highlight(self, matcher: Matcher | None) -> None:
        self.matcher = matcher
        self.redraw()

    def toggle_fold(self) -> None:
        if not self.rows:
            return
        row = self.rows[self.cursor]
        block = self.rows.blocks[row.start]
        if row.is_round:
            self.rows.toggle_round(self.cursor)
        elif starts_folded(block) or is_long(block) or block.images:
            self._expanded ^= {block.address}
        self._view.scroll(0, self.size.height)
        self._view.bring_into_view(self.cursor, self.size.height)
        self.redraw()

    def band_extent(self) -> tuple[int, int] | None:
        """The lines of the view from the first on the band to just after the last."""
        self.lines()
        ys = [
            y
            for y, (index, line) in enumerate(self._view.visible(self.size.height))
            if self._any_in(index, self.band) and self._row_lines(index)[line] is not GAP
        ]
        return (ys[0], ys[-1] + 1) if ys else None

    def step(self, direction: int) -> None:
        if not self.rows:
            return
        height = self.size.height
        lines = self._row_lines(self.cursor)
        edge = len(lines) - 1 - (lines[-1] is GAP) if direction > 0 else 0
        shown = [line for index, line in self._view.visible(height) if index == self.cursor]
        if shown and edge not in shown and (edge > shown[0]) == (direction > 0):
            self._view.scroll(
                direction * min(_LINES_A_STEP, abs(edge - shown[-(direction > 0)])), height
            )
        elif 0 <= self.cursor + direction < len(self.rows):
            self.cursor += direction
            self._view.bring_into_view(self.cursor, height, from_below=direction < 0)

    def page(self, lines: int) -> None:
        before = self._view.row, self._view.line
        self._view.scroll(lines, self.size.height)
        shown = [index for index, _ in self._view.visible(self.size.height)]
        if shown and before == (self._view.row, self._view.line):
            self.cursor = shown[-1 if lines > 0 else 0]
        elif shown:
            self.cursor = max(shown[min(1, len(shown) - 1)], min(self.cursor, shown[-1]))

    def jump(self, to_end: bool) -> None:
        if self.rows:
            self.cursor = len(self.rows) - 1 if to_end else 0
            self._view.bring_into_view(self.cursor, self.size.height, from_below=to_end)

    def point_at(self, y: int) -> None:
        shown = list(self._view.visible(self.size.height))
        if 0 <= y < len(shown):
            self.cursor = shown[y][0]

    def on_resize(self) -> None:
        if not any(index == self.cursor for index, _ in self._view.visible(self.size.height - 1)):
            self.move_to(self.cursor)
        self.post_message(self.Painted())

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        self._view.scroll(0, height)
        if self._seek and self.rows:
            self._seek = False
            self._seek_cursor(height)
        ink, marked = self.ink, self._marked_places()
        shown = list(self._view.visible(height))
        row_count = len({index for index, _ in shown})
        thumb = scroll_marks(height, self._view.row, row_count, len(self.rows))

        def banded(index: int) -> bool:
            inside = index < len(self.rows)
            return inside and (self.rows[index].start in marked or self._any_in(index, self.band))

        for y, (index, line) in enumerate(shown):
            strip = self._row_lines(index)[line]
            gap = strip is GAP
            here = index == self.cursor and self.has_focus and not gap
            on_band = banded(index) and (not gap or banded(index + 1))
            if not (here or self.bright is None or self._any_in(index, self.bright)):
                strip = Strip(Segment.apply_style(strip, post_style=ink.faint))
            edge = Segment("▌ ", ink.user) if here else Segment("▏ " if on_band else "  ", ink.lens)
            end = Segment("▕" if y in thumb and not on_band else " ", ink.faint)
            strip = Strip([edge, *strip.adjust_cell_length(max(0, width - 3)), end])
            if on_band or here:
                strip = strip.apply_style(ink.band if on_band else ink.resting_cursor)
            yield strip

    def _seek_cursor(self, height: int) -> None:
        lines, match = self._row_lines(self.cursor), self.ink.match
        matched = (
            n
            for n, strip in enumerate(lines if self.matcher else ())
            if any(style and style.reverse and style.color == match.color for _, style, _ in strip)
        )
        line = next(matched, 0)
        if line > height * 2 // 3:
            self._view.place(self.cursor, line, height // 3, height)
        elif self.band or not self._view.shows_whole(self.cursor, height):
            self._view.place(self.cursor, 0, min(3, max(0, height - len(lines))), height)

    def _any_in(self, index: int, addresses: Container[str]) -> bool:
        blocks = self.rows.blocks_of(self.rows[index]) if addresses else ()
        return any(block.address in addresses for block in blocks)

    def _marked_places(self) -> range:
        place = self.rows.place_of(self.mark or "")
        if place is None:
            return range(0)
        mark, cursor = self.rows[self.rows.index_at(place)], self.rows[self.cursor]
        return range(min(mark.start, cursor.start), max(mark.stop, cursor.stop))

    def _row_lines(self, index: int) -> list[Strip]:
        of_lens = self.chat is not None and "#" in self.chat.info.id
        painter = BlockPainter(max(4, self.size.width - _MARGINS), self.ink, self.matcher, of_lens)
        if self._look is None or self._look.painter != painter:
            self._look = Look(painter, self._want_picture)
        return self._look.lines(self.rows, index, self._expanded, self.notes)

    def _want_picture(self, key: PictureKey) -> None:
        app, look, ink = cast("FieldtermApp", self.app), self._look, self.ink

        def paint() -> list[Text]:
            data = app.archive.image_bytes(key[0])
            return picture_lines(data, *key[1:], ink.palette.background) if data else []

        async def load() -> None:
            if look and (lines := await app.in_thread(paint)):
                was_whole = bool(self.rows) and self._view.shows_whole(
                    self.cursor, self.size.height
                )
                look.add_picture(key, lines)
                if was_whole:
                    self._view.bring_into_view(self.cursor, self.size.height)
                self.redraw()
                self.post_message(self.Painted())

        if app.settings.images and not ink.colourless:
            app.attempt(self, load)
