"""The drawn lines of a transcript's rows, kept for as long as they stay true."""

from collections.abc import Callable, Mapping, Sequence

from rich.text import Text
from textual.cache import LRUCache
from textual.strip import Strip

from fieldterm.chatlog.dialogue import TodoList
from fieldterm.chatlog.model import Block, Image
from fieldterm.chatlog.views import image_label
from fieldterm.screens.widgets.block_lines import BlockPainter, starts_folded
from fieldterm.screens.widgets.canvas import fitted, to_strip
from fieldterm.screens.widgets.markdown import plain_lines
from fieldterm.screens.widgets.transcript_rows import Row, Rows

_THUMBNAIL_ROWS, _PICTURE_ROWS = 6, 40
PictureKey = tuple[Image, int, int]
"""A picture, and the columns and rows that it may fill."""


class Look:
    def __init__(self, painter: BlockPainter, want_picture: Callable[[PictureKey], None]) -> None:
        self.painter = painter
        self._want_picture = want_picture
        self._lines: LRUCache[tuple[object, ...], list[Strip]] = LRUCache(400)
        self._pictures: LRUCache[PictureKey, list[Text]] = LRUCache(60)

    def clear(self) -> None:
        self._lines.clear()

    def add_picture(self, key: PictureKey, lines: list[Text]) -> None:
        self._pictures.discard(key)  # This cache never replaces a value.
        self._pictures[key] = lines
        self.clear()

    def lines(
        self, rows: Rows, index: int, expanded: set[str], notes: Mapping[str, Sequence[str]]
    ) -> list[Strip]:
        row = rows[index]
        block = rows.blocks[row.start]
        is_open = rows.is_open(row) if row.is_round else block.address in expanded
        spaced = _has_space_after(rows, index)
        key = block.address, row, is_open, spaced
        if (lines := self._lines.get(key)) is None:
            texts = self._paint(rows, row, is_open) + self._notes(notes.get(block.address, ()))
            lines = [to_strip(text) for text in texts] + [GAP] * spaced
            self._lines[key] = lines
        return lines

    def _paint(self, rows: Rows, row: Row, is_open: bool) -> list[Text]:
        painter, block = self.painter, rows.blocks[row.start]
        dialogue = rows.dialogue_of(row)
        if row.is_round:
            return painter.round(rows.blocks_of(row), is_open, dialogue)
        if not row.inside_round:
            return painter.block(block, is_open, dialogue) + self._images(block, is_open)
        inner = BlockPainter(max(2, painter.width - 2), painter.ink, painter.matcher)
        lines = inner.block(block, is_open, dialogue) + self._images(block, is_open)
        return [Text.assemble("  ", line) for line in lines]

    def _notes(self, notes: Sequence[str]) -> list[Text]:
        width, style = max(2, self.painter.width - 2), self.painter.ink.warning
        return [
            Text.assemble("  " if number else "! ", line, style=style)
            for note in notes
            for number, line in enumerate(plain_lines(note, width))
        ]

    def _images(self, block: Block, expanded: bool) -> list[Text]:
        lines, width = [], self.painter.width
        for image in block.images:
            lines.append(fitted(Text(f"▣ {image_label(image)}", self.painter.ink.muted), width))
            if expanded or not starts_folded(block):
                key = image, width - 2, _PICTURE_ROWS if expanded else _THUMBNAIL_ROWS
                if key not in self._pictures:
                    self._pictures[key] = []
                    self._want_picture(key)
                lines += self._pictures[key]
        return lines


GAP = Strip([])
"""The blank line between two rows. Compared by identity, to tell it from a blank line of text."""


def _has_space_after(rows: Rows, index: int) -> bool:
    """Folded lines sit close together; speech has room around it."""
    if index + 1 == len(rows):
        return False
    return _is_speech(rows, rows[index]) or _is_speech(rows, rows[index + 1])


def _is_speech(rows: Rows, row: Row) -> bool:
    if row.is_round or row.inside_round:
        return False
    if not starts_folded(rows.blocks[row.start]):
        return True
    dialogue = rows.dialogue_of(row)
    return dialogue is not None and not isinstance(dialogue, TodoList)
