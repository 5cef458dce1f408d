"""A list whose rows differ in height. It lays out only the rows that are in view."""

from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

from rich.text import Text
from textual.cache import LRUCache
from textual.strip import Strip

from fieldterm.screens.widgets.canvas import fit_width, scrollbar_thumb, to_strip
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.viewport import Viewport

Row = TypeVar("Row")

_MARGINS_WIDTH = 4


class RowView(CursorCanvas, Generic[Row]):
    """A subclass implements `format_row`, and `is_selectable` if the cursor skips some rows."""

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.rows: Sequence[Row] = ()
        self.cursor = 0
        self._line_cache: LRUCache[tuple[object, ...], list[Text]] = LRUCache(400)
        self._viewport = Viewport(lambda: len(self.rows), lambda index: len(self._lines_of(index)))

    def format_row(self, row: Row, width: int) -> list[Text]:
        """Return a row's lines. There must be at least one."""
        raise NotImplementedError

    def is_selectable(self, row: Row) -> bool:
        return True

    @property
    def selected(self) -> Row | None:
        if self.rows and self.is_selectable(self.rows[self.cursor]):
            return self.rows[self.cursor]
        return None

    @property
    def row_width(self) -> int:
        return max(4, self.size.width - _MARGINS_WIDTH)

    def show_rows(self, rows: Sequence[Row], keep_place: bool = False) -> None:
        self.rows = rows
        self._line_cache.clear()
        if not keep_place:
            self.cursor = 0
            self._viewport.reset()
        self.cursor = self._nearest_selectable(self.cursor, 1)
        self.redraw()

    def jump_to(self, index: int, rows_above: int = 0) -> None:
        """Select a row, and scroll so that the view starts this many rows above it."""
        self.cursor = self._nearest_selectable(index, 1)
        self._viewport.reset()
        self._viewport.row = max(0, self.cursor - rows_above)
        if self.size.height > 0:  # The rows above may be tall.
            self._viewport.bring_into_view(self.cursor, self.size.height)
        self.redraw()

    def move_one_step(self, direction: int) -> None:
        self._select(self.cursor + direction, direction)

    def move_by_lines(self, lines: int) -> None:
        viewport = self._viewport
        old_position = viewport.row, viewport.line
        viewport.scroll(lines, self.size.height)
        visible = [index for index, _ in viewport.visible_lines(self.size.height)]
        if not visible:
            return
        if old_position == (viewport.row, viewport.line):
            target = visible[-1] if lines > 0 else visible[0]
        else:
            target = max(visible[0], min(self.cursor, visible[-1]))
        self.cursor = self._nearest_selectable(target, 1 if lines > 0 else -1)

    def move_to_start(self) -> None:
        self._viewport.reset()
        self._select(0, 1)

    def move_to_end(self) -> None:
        self._select(len(self.rows) - 1, -1)

    def move_to_clicked_line(self, y: int) -> None:
        visible = [index for index, _ in self._viewport.visible_lines(self.size.height)]
        if 0 <= y < len(visible):
            self._select(visible[y], 1)

    def on_resize(self) -> None:
        if self.rows and not self._viewport.visible_lines_of(self.cursor, self.size.height):
            self._select(self.cursor, 1)
            self.redraw()

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        theme = self.theme_styles
        self._viewport.clamp(height)
        visible = list(self._viewport.visible_lines(height))
        visible_count = len({index for index, _ in visible})
        thumb = scrollbar_thumb(height, self._viewport.row, visible_count, len(self.rows))
        shows_cursor = self.has_focus and self.selected is not None
        for y, (index, line) in enumerate(visible):
            at_cursor = shows_cursor and index == self.cursor
            marker = ("▌ " if at_cursor else "  ", theme.user)
            text = fit_width(self._lines_of(index)[line], width - 3)
            scrollbar = ("▕" if y in thumb else " ", theme.faint)
            strip = to_strip(Text.assemble(marker, text, scrollbar))
            yield strip.apply_style(theme.cursor) if at_cursor else strip

    def _select(self, index: int, direction: int) -> None:
        if self.rows:
            self.cursor = self._nearest_selectable(index, direction)
            self._viewport.bring_into_view(self.cursor, self.size.height)

    def _nearest_selectable(self, index: int, direction: int) -> int:
        """Look from a row in the given direction, and then in the other one."""
        if not self.rows:
            return 0
        index = max(0, min(index, len(self.rows) - 1))
        below, above = range(index, len(self.rows)), range(index, -1, -1)
        for candidates in (below, above) if direction > 0 else (above, below):
            for candidate in candidates:
                if self.is_selectable(self.rows[candidate]):
                    return candidate
        return 0

    def _lines_of(self, index: int) -> list[Text]:
        width = self.row_width
        cache_key = index, width, self.theme_styles
        if cache_key not in self._line_cache:
            self._line_cache[cache_key] = self.format_row(self.rows[index], width)
        return self._line_cache[cache_key]
