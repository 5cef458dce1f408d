"""Renders the rows of a transcript, with their pictures and warnings, and caches the lines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from rich.text import Text
from textual.cache import LRUCache
from textual.strip import Strip

from fieldterm.chatlog.dialogue import TodoList
from fieldterm.chatlog.model import Block, Image
from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.views import image_label
from fieldterm.screens.widgets.block_lines import BlockFormatter, starts_folded
from fieldterm.screens.widgets.canvas import fit_width, to_strip
from fieldterm.screens.widgets.mail_lines import MailFinder
from fieldterm.screens.widgets.markdown import plain_lines
from fieldterm.screens.widgets.transcript_rows import Row, TranscriptRows

GAP = Strip([])
"""The blank line between two rows. Compare with `is`, to tell it from a blank line of text."""

_THUMBNAIL_HEIGHT = 6
_RUN_PICTURE_HEIGHT = 14
_PICTURE_HEIGHT = 40


class PictureRequest(NamedTuple):
    """A picture, and the space that it may fill."""

    image: Image
    columns: int
    rows: int


class TranscriptRenderer:
    def __init__(
        self,
        formatter: BlockFormatter,
        request_picture: Callable[[PictureRequest], None],
        picture_hint: str = "",
    ) -> None:
        """`request_picture` loads a picture in the background, and then calls `add_picture`."""
        self.formatter = formatter
        self.shows_run_pictures = False
        """Whether the pictures that a call made are shown while the call is folded."""
        self._request_picture = request_picture
        self._picture_hint = picture_hint
        self._line_cache: LRUCache[tuple[object, ...], list[Strip]] = LRUCache(400)
        self._picture_cache: LRUCache[PictureRequest, list[Text]] = LRUCache(60)

    def clear_cache(self) -> None:
        self._line_cache.clear()

    def add_picture(self, request: PictureRequest, lines: list[Text]) -> None:
        self._picture_cache.discard(request)  # Textual's cache never replaces a value.
        self._picture_cache[request] = lines
        self.clear_cache()

    def row_lines(
        self,
        rows: TranscriptRows,
        index: int,
        expanded_addresses: set[str],
        warnings: Mapping[str, Sequence[str]],
    ) -> list[Strip]:
        row = rows[index]
        address = rows.first_block(row).address
        is_expanded = rows.is_open_round(row) if row.is_round else address in expanded_addresses
        has_gap = _has_gap_after(rows, index, self.formatter.mail)
        cache_key = address, row, is_expanded, has_gap
        lines = self._line_cache.get(cache_key)
        if lines is None:
            texts = self._format_row(rows, row, is_expanded)
            texts += self._warning_lines(warnings.get(address, ()))
            lines = [to_strip(text) for text in texts]
            if has_gap:
                lines.append(GAP)
            self._line_cache[cache_key] = lines
        return lines

    def _format_row(self, rows: TranscriptRows, row: Row, is_expanded: bool) -> list[Text]:
        formatter = self.formatter
        dialogue = rows.dialogue_of(row)
        if row.is_round:
            lines = formatter.round_lines(rows.blocks_of(row), is_expanded, dialogue)
            if not is_expanded:
                for call in filter(self._made_pictures, rows.blocks_of(row)):
                    lines += self._picture_lines(call, is_expanded=False)
            return lines
        if row.inside_round:
            formatter = replace(formatter, width=max(2, formatter.width - 2))
        block = rows.first_block(row)
        lines = formatter.block_lines(block, is_expanded, dialogue)
        lines += self._picture_lines(block, is_expanded)
        if row.inside_round:
            return [Text.assemble("  ", line) for line in lines]
        return lines

    def _warning_lines(self, warnings: Sequence[str]) -> list[Text]:
        width = max(2, self.formatter.width - 2)
        style = self.formatter.theme.warning
        return [
            Text.assemble("! " if number == 0 else "  ", line, style=style)
            for warning in warnings
            for number, line in enumerate(plain_lines(warning, width))
        ]

    def _picture_lines(self, block: Block, is_expanded: bool) -> list[Text]:
        width = self.formatter.width
        theme = self.formatter.theme
        lines = []
        for image in block.images:
            hint = self._picture_hint if image.key or image.file else ""
            label = one_line(image_label(image), max(10, width - 2 - len(hint)))
            caption = Text.assemble((f"▣ {label}", theme.muted), (hint, theme.faint))
            lines.append(fit_width(caption, width))
            if height := self._picture_height(block, is_expanded):
                request = PictureRequest(image, width - 2, height)
                if request not in self._picture_cache:
                    self._picture_cache[request] = []
                    self._request_picture(request)
                lines += self._picture_cache[request]
        return lines

    def _picture_height(self, block: Block, is_expanded: bool) -> int:
        """Return the lines that each of a block's pictures may fill, or 0 for only a caption."""
        if is_expanded:
            return _PICTURE_HEIGHT
        if self._made_pictures(block):
            return _RUN_PICTURE_HEIGHT
        return 0 if starts_folded(block) else _THUMBNAIL_HEIGHT

    def _made_pictures(self, block: Block) -> bool:
        """A call that only looked at a picture is left out, since a run has shown that already."""
        return self.shows_run_pictures and block.tool is not None and block.tool.family != "looking"


def _has_gap_after(rows: TranscriptRows, index: int, mail: MailFinder) -> bool:
    """Messages have a blank line around them, while folded rows sit close together."""
    if index + 1 == len(rows):
        return False
    return _is_message(rows, rows[index], mail) or _is_message(rows, rows[index + 1], mail)


def _is_message(rows: TranscriptRows, row: Row, mail: MailFinder) -> bool:
    if row.is_round or row.inside_round:
        return False
    block = rows.first_block(row)
    if not starts_folded(block) or mail.find(block):
        return True
    dialogue = rows.dialogue_of(row)
    return dialogue is not None and not isinstance(dialogue, TodoList)
