"""The widget that shows one branch of a chat. It lays out only the rows that are in view."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import partial

from rich.segment import Segment
from textual.message import Message
from textual.strip import Strip

from fieldterm.chatlog.addresses import node_of
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, Image
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.sources.own.records import Mail
from fieldterm.chatlog.sources.own.tree import SOURCE
from fieldterm.chatlog.sources.own.tree import SOURCE as OWN_SOURCE
from fieldterm.chatlog.views import image_label
from fieldterm.diagrams.model import Drawing, Source
from fieldterm.screens.widgets.block_lines import BlockFormatter, is_long, starts_folded
from fieldterm.screens.widgets.canvas import scrollbar_thumb
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.mail_lines import MailFinder
from fieldterm.screens.widgets.pictures import Picture, PictureSource, picture_hint
from fieldterm.screens.widgets.transcript_renderer import GAP, PictureRequest, TranscriptRenderer
from fieldterm.screens.widgets.transcript_rows import TranscriptRows
from fieldterm.screens.widgets.viewport import Viewport
from fieldterm.screens.widgets.work_lines import NO_RESULT, Folders

ImageReader = Callable[[Image], bytes | None]

_MARGINS_WIDTH = 4
_LINES_PER_STEP = 3
"""How far an arrow key scrolls inside a row that is taller than the view."""


class Transcript(CursorCanvas, PictureSource):
    class LayoutChanged(Message):
        """Rows have moved on screen, because of a resize or a picture or diagram that is new."""

    def __init__(self, read_image: ImageReader | None, *, id: str | None = None) -> None:
        """Without `read_image`, pictures are shown as their captions."""
        super().__init__(id=id)
        self.chat: Chat | None = None
        self.tip: str | None = None
        """The id of the last node of the branch that is shown."""
        self.rows = TranscriptRows([], set())
        self.cursor = 0
        """The index of the selected row."""
        self.mark: str | None = None
        """The address at which the marked range starts. The range ends at the cursor."""
        self.band: Container[str] = ()
        """The addresses of the blocks that are drawn on a coloured background."""
        self.undimmed: Container[str] | None = None
        """If this is set, every block whose address is not in it is dimmed."""
        self.warnings: Mapping[str, Sequence[str]] = {}
        """Warnings to show under blocks, by address. After a change, call `warnings_changed`."""
        self.matcher: Matcher | None = None
        self.shows_addresses = True
        self.names: Mapping[str, str] = {}
        """Names to show in place of ids, while addresses are not shown."""
        self.mail: Mapping[str, Mail] = {}
        """By address, the messages in a live chat that came from outside it."""
        self.pending_label = NO_RESULT
        """What is said of an edit whose call has no result."""
        self.read_image = read_image
        self._open_rounds: set[str] = set()
        self._expanded_addresses: set[str] = set()
        self._renderer: TranscriptRenderer | None = None
        self._viewport = Viewport(lambda: len(self.rows), lambda index: len(self._row_lines(index)))
        self._must_scroll_to_cursor = False

    @property
    def blocks_at_cursor(self) -> list[Block]:
        return self.rows.blocks_of(self.rows[self.cursor]) if self.rows else []

    @property
    def address(self) -> str | None:
        """The address of the first block at the cursor."""
        return self.rows.first_block(self.rows[self.cursor]).address if self.rows else None

    @property
    def position_label(self) -> str:
        """The number of the block at the cursor and the number of blocks, such as "12/340"."""
        assert self.chat is not None
        number = self.chat.blocks_before + self.rows[self.cursor].start + 1
        total = self.chat.branch_length(self.tip, len(self.rows.blocks))
        return f"{number:,}/…" if total is None else f"{number:,}/{total:,}"

    @property
    def selection(self) -> list[Block]:
        """The blocks of the marked range, or else the blocks at the cursor."""
        marked = self._marked_positions()
        return self.rows.blocks[marked.start : marked.stop] if marked else self.blocks_at_cursor

    def show(
        self, chat: Chat | None, tip: str | None = None, open_rounds: Iterable[str] = ()
    ) -> None:
        """Show the branch that ends at `tip`, or by default the chat's current branch.

        For another branch or a newer version of the same chat, the cursor stays on its block.
        The rounds that begin at the addresses in `open_rounds` are unfolded.
        """
        was_on_round = bool(self.rows) and self.rows[self.cursor].is_round
        if chat is not None and self.chat is not None and chat.info.id == self.chat.info.id:
            old_address = self.address
        else:
            old_address = None
            self._reset_view()

        self.chat = chat
        self._open_rounds.update(open_rounds)
        if chat is None:
            self.tip = None
            self.rows = TranscriptRows([], self._open_rounds)
        else:
            self.tip = tip or chat.head or next(reversed(chat.nodes), None)
            self.rows = TranscriptRows(chat.branch(self.tip), self._open_rounds)
        if self._renderer:
            self._renderer.clear_cache()
        self._restore_cursor(old_address, was_on_round)
        self.redraw()

    def warnings_changed(self) -> None:
        if self._renderer:
            self._renderer.clear_cache()
        self.redraw()

    def reveal(self, address: str, *, unfold: bool = True) -> None:
        """Put the cursor on a block, switching branch if necessary. Raises AddressError."""
        assert self.chat is not None
        block = self.chat.block(address)
        if self.rows.position_of(block.address) is None:
            self.show(self.chat, self.chat.tip_through(node_of(address)))
        position = self.rows.position_of(block.address) or 0
        if unfold:
            index = self.rows.index_at(position)
            if self.rows[index].is_round:
                self.rows.toggle_round(index)
            if starts_folded(block) or is_long(block):
                self._expanded_addresses.add(block.address)
        self.move_to_row(self.rows.index_at(position))

    def move_to_row(self, index: int) -> None:
        """Put the cursor on a row, and scroll the row or its first match into view."""
        self.cursor = max(0, min(index, len(self.rows) - 1))
        self._must_scroll_to_cursor = True
        self.redraw()

    def highlight(self, matcher: Matcher | None) -> None:
        self.matcher = matcher
        self.redraw()

    def toggle_fold(self) -> None:
        if not self.rows:
            return
        row = self.rows[self.cursor]
        block = self.rows.first_block(row)
        if row.is_round:
            self.rows.toggle_round(self.cursor)
        elif starts_folded(block) or is_long(block) or block.images or block.address in self.mail:
            self._expanded_addresses ^= {block.address}
        self._viewport.clamp(self.size.height)
        self._viewport.bring_into_view(self.cursor, self.size.height)
        self.redraw()

    def pictures_in_view(self) -> list[Picture]:
        if not self.rows or self._renderer is None:
            return []
        images = [image for block in self.blocks_at_cursor for image in block.images]
        if not (images and self.has_focus):
            visible = dict.fromkeys(i for i, _ in self._viewport.visible_lines(self.size.height))
            blocks = (block for i in visible for block in self.rows.blocks_of(self.rows[i]))
            images = [image for block in blocks for image in block.images]
        read = self.app.services.archive.image_bytes
        return [
            Picture(image_label(image), partial(read, image))
            for image in dict.fromkeys(images)
            if image.key or image.file
        ]

    def band_extent(self) -> tuple[int, int] | None:
        """Return the band's first visible line and the line after its last, if it is in view."""
        self.lines()  # Drawing applies any pending scroll.
        lines_in_band = [
            y
            for y, (index, line) in enumerate(self._viewport.visible_lines(self.size.height))
            if self._row_has_any(index, self.band) and self._row_lines(index)[line] is not GAP
        ]
        if not lines_in_band:
            return None
        return lines_in_band[0], lines_in_band[-1] + 1

    def move_one_step(self, direction: int) -> None:
        """Move to the next row, after first scrolling through the rest of a tall row."""
        if not self.rows:
            return
        height = self.size.height
        hidden_lines = self._hidden_lines_at_cursor(direction)
        if hidden_lines > 0:
            self._viewport.scroll(direction * min(_LINES_PER_STEP, hidden_lines), height)
        elif 0 <= self.cursor + direction < len(self.rows):
            self.cursor += direction
            self._viewport.bring_into_view(self.cursor, height, from_below=direction < 0)

    def move_by_lines(self, lines: int) -> None:
        viewport = self._viewport
        old_position = viewport.row, viewport.line
        viewport.scroll(lines, self.size.height)
        row_of_line = [index for index, _ in viewport.visible_lines(self.size.height)]
        if not row_of_line:
            return
        if old_position == (viewport.row, viewport.line):
            # The view cannot scroll any further, so the cursor goes to that end.
            self.cursor = row_of_line[-1] if lines > 0 else row_of_line[0]
        else:
            # The top line may be only the gap after a row, so start from the second line.
            top_row = row_of_line[min(1, len(row_of_line) - 1)]
            self.cursor = max(top_row, min(self.cursor, row_of_line[-1]))

    def move_to_start(self) -> None:
        if self.rows:
            self.cursor = 0
            self._viewport.bring_into_view(self.cursor, self.size.height)

    def move_to_end(self) -> None:
        if self.rows:
            self.cursor = len(self.rows) - 1
            self._viewport.bring_into_view(self.cursor, self.size.height, from_below=True)

    def move_to_clicked_line(self, y: int) -> None:
        row_of_line = [index for index, _ in self._viewport.visible_lines(self.size.height)]
        if 0 <= y < len(row_of_line):
            self.cursor = row_of_line[y]

    def on_resize(self) -> None:
        if not self._viewport.visible_lines_of(self.cursor, self.size.height - 1):
            self.move_to_row(self.cursor)
        self.post_message(self.LayoutChanged())

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        self._viewport.clamp(height)
        if self._must_scroll_to_cursor and self.rows:
            self._must_scroll_to_cursor = False
            self._scroll_to_cursor(height)
        theme = self.theme_styles
        marked = self._marked_positions()
        visible_lines = list(self._viewport.visible_lines(height))
        visible_row_count = len({index for index, _ in visible_lines})
        thumb = self._scrollbar_thumb(height, visible_row_count)

        def is_row_in_band(index: int) -> bool:
            return self.rows[index].start in marked or self._row_has_any(index, self.band)

        for y, (index, line) in enumerate(visible_lines):
            strip = self._row_lines(index)[line]
            if strip is GAP:
                at_cursor = False
                in_band = is_row_in_band(index) and is_row_in_band(index + 1)
            else:
                at_cursor = index == self.cursor and self.has_focus
                in_band = is_row_in_band(index)

            is_dimmed = self.undimmed is not None and not self._row_has_any(index, self.undimmed)
            if is_dimmed and not at_cursor:
                # The background is given too, to cover the tint of a diff's lines.
                background = theme.band if in_band else theme.page
                strip = Strip(Segment.apply_style(strip, post_style=background + theme.faint))
            if at_cursor:
                marker = Segment("▌ ", theme.user)
            else:
                marker = Segment("▏ " if in_band else "  ", theme.lens)
            scrollbar = Segment("▕" if y in thumb and not in_band else " ", theme.faint)
            strip = Strip([marker, *strip.adjust_cell_length(max(0, width - 3)), scrollbar])
            if in_band:
                strip = strip.apply_style(theme.band)
            elif at_cursor:
                strip = strip.apply_style(theme.dim_cursor)
            yield strip

    def _scrollbar_thumb(self, height: int, visible_rows: int) -> range:
        """Blocks that are outside a window of the chat count as a row each."""
        before = outside = 0
        if self.chat is not None:
            loaded = len(self.rows.blocks)
            before = self.chat.blocks_before
            outside = (self.chat.branch_length(self.tip, loaded) or before + loaded) - loaded
        top = before + self._viewport.row
        return scrollbar_thumb(height, top, visible_rows, outside + len(self.rows))

    def _reset_view(self) -> None:
        self._open_rounds = set()
        self._expanded_addresses = set()
        self.mark = None
        self.cursor = 0
        self._viewport.reset()

    def _restore_cursor(self, address: str | None, was_on_round: bool) -> None:
        """After the rows have changed, put the cursor back on its block, at the same height."""
        position = self.rows.position_of(address)
        if position is None:
            index = self.cursor
            self._must_scroll_to_cursor = True
        else:
            index = self.rows.index_at(position)
            # An open round starts at the same position as the first row inside it.
            if was_on_round and index > 0 and self.rows[index - 1].start == position:
                index -= 1
        self._viewport.row = max(0, self._viewport.row + index - self.cursor)
        self.cursor = max(0, min(index, len(self.rows) - 1))

    def _hidden_lines_at_cursor(self, direction: int) -> int:
        """Count the lines of the cursor's row that are below the view, or above it for -1."""
        visible = self._viewport.visible_lines_of(self.cursor, self.size.height)
        if not visible:
            return 0
        if direction < 0:
            return visible[0]
        lines = self._row_lines(self.cursor)
        last_line = len(lines) - 1
        if lines[-1] is GAP:
            last_line -= 1
        return max(0, last_line - visible[-1])

    def _scroll_to_cursor(self, height: int) -> None:
        lines = self._row_lines(self.cursor)
        match_line = self._first_line_with_match(lines)
        if match_line > height * 2 // 3:
            self._viewport.scroll_to(self.cursor, match_line, height // 3, height)
        elif self.band or not self._viewport.shows_whole_row(self.cursor, height):
            lines_above = min(3, max(0, height - len(lines)))
            self._viewport.scroll_to(self.cursor, 0, lines_above, height)

    def _first_line_with_match(self, lines: list[Strip]) -> int:
        """Return the number of the first line with highlighted text, or else 0."""
        if self.matcher:
            match_colour = self.theme_styles.match.color
            for number, strip in enumerate(lines):
                for segment in strip:
                    style = segment.style
                    if style and style.reverse and style.color == match_colour:
                        return number
        return 0

    def _row_has_any(self, index: int, addresses: Container[str]) -> bool:
        if not addresses:
            return False
        return any(block.address in addresses for block in self.rows.blocks_of(self.rows[index]))

    def _marked_positions(self) -> range:
        position = self.rows.position_of(self.mark)
        if position is None:
            return range(0)
        mark_row = self.rows[self.rows.index_at(position)]
        cursor_row = self.rows[self.cursor]
        return range(min(mark_row.start, cursor_row.start), max(mark_row.stop, cursor_row.stop))

    def _row_lines(self, index: int) -> list[Strip]:
        is_lens = self.chat is not None and "#" in self.chat.info.id
        width = max(4, self.size.width - _MARGINS_WIDTH)
        info = self.chat.info if self.chat else None
        folders = Folders(info.folder, info.root) if info else Folders()
        formatter = BlockFormatter(
            width,
            self.theme_styles,
            self.matcher,
            is_lens,
            folders,
            self.shows_addresses,
            self.names,
            self._drawing,
            self.pending_label,
            MailFinder(self.mail, is_own_chat=info is not None and info.source == SOURCE),
            info.person if info and not is_lens else "",
        )
        if self._renderer is None or self._renderer.formatter != formatter:
            hint = picture_hint(self.app)
            self._renderer = TranscriptRenderer(formatter, self._request_picture, hint)
        self._renderer.shows_run_pictures = info is not None and info.source == OWN_SOURCE
        return self._renderer.row_lines(self.rows, index, self._expanded_addresses, self.warnings)

    def _drawing(self, source: Source) -> Drawing | None:
        return self.app.drawings.get(source, self._show_new_drawings)

    def _show_new_drawings(self) -> None:
        if self._renderer is None or not self.is_attached or not self.rows:
            return
        height = self.size.height
        was_in_view = bool(self._viewport.visible_lines_of(self.cursor, height))
        self._renderer.clear_cache()
        self._viewport.clamp(height)
        if was_in_view and not self._viewport.visible_lines_of(self.cursor, height):
            self._viewport.bring_into_view(self.cursor, height)
        self.redraw()
        self.post_message(self.LayoutChanged())

    def _request_picture(self, request: PictureRequest) -> None:
        read_image = self.read_image
        renderer = self._renderer
        theme = self.theme_styles
        if read_image is None or renderer is None or theme.colourless:
            return

        async def load() -> None:
            read = partial(read_image, request.image)
            lines = await self.app.draw_picture(read, request.columns, request.rows)
            if not lines:
                return
            height = self.size.height
            was_in_view = bool(self.rows) and self._viewport.shows_whole_row(self.cursor, height)
            renderer.add_picture(request, lines)
            if was_in_view:
                self._viewport.bring_into_view(self.cursor, height)
            self.redraw()
            self.post_message(self.LayoutChanged())

        self.app.start_worker(self, load)
