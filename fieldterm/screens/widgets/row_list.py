"""A list of any length that draws only its visible rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

from rich.text import Text
from textual.strip import Strip

from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import CONSOLE, fit_width, scrollbar_thumb, to_strip
from fieldterm.screens.widgets.cursor import CursorCanvas

Item = TypeVar("Item")


class RowList(CursorCanvas, Generic[Item]):
    def __init__(
        self, draw_row: Callable[[Item, int, ThemeStyles], list[Text]], *, id: str
    ) -> None:
        """`draw_row` returns an item's lines for a width, and no more than `item_height`."""
        super().__init__(id=id)
        self.items: Sequence[Item] = ()
        self.index = 0
        self.empty_text = Text()
        self.looks_focused = False
        """Set while a text field has the focus and its arrow keys move this list's cursor."""
        self._draw_row = draw_row
        self._top = 0
        self._row_height = 1

    @property
    def selected(self) -> Item | None:
        return self.items[self.index] if self.items else None

    def show(self, items: Sequence[Item], index: int = 0) -> None:
        self.items = items
        self.select(index)

    def select(self, index: int) -> None:
        self.index = max(0, min(index, len(self.items) - 1))
        self.redraw()

    def item_height(self, item: Item) -> int:
        """Every item is as tall as the selected one, unless a subclass says otherwise.

        Lines that an item does not fill are a gap below it.
        """
        return self._row_height

    def item_at_line(self, y: int) -> tuple[int, int]:
        """The index of the item on this line of the widget, and the line within that item."""
        index = self._top
        while index < len(self.items) and y >= (height := self.item_height(self.items[index])):
            y -= height
            index += 1
        return index, y

    def move_one_step(self, direction: int) -> None:
        self.select(self.index + direction)

    def move_by_lines(self, lines: int) -> None:
        self.select(self.index + int(lines / self._row_height))

    def move_to_start(self) -> None:
        self.select(0)

    def move_to_end(self) -> None:
        self.select(len(self.items) - 1)

    def move_to_clicked_line(self, y: int) -> None:
        index, _ = self.item_at_line(y)
        self.select(index)

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        theme = self.theme_styles
        row_width = max(1, width - 3)
        if not self.items:
            for line in Text.assemble("\n", self.empty_text).wrap(CONSOLE, row_width):
                yield to_strip(Text.assemble("  ", line))
            return

        self._row_height = len(self._draw_row(self.items[self.index], row_width, theme))
        self._scroll_to_cursor(height)
        visible_count = self._count_fitting(range(self._top, len(self.items)), height)
        thumb = scrollbar_thumb(height, self._top, visible_count, len(self.items))
        is_active = self.has_focus or self.looks_focused
        y = 0
        for index in range(self._top, self._top + visible_count):
            lines = self._draw_row(self.items[index], row_width, theme)
            gap = [Text()] * (self.item_height(self.items[index]) - len(lines))
            for number, line in enumerate([*lines, *gap]):
                is_selected = index == self.index and number < len(lines)
                marker = Text("▌ " if is_selected and is_active else "  ", theme.user)
                scrollbar = ("▕" if y in thumb else " ", theme.faint)
                strip = to_strip(Text.assemble(marker, fit_width(line, row_width), scrollbar))
                if is_selected:
                    strip = strip.apply_style(theme.cursor if is_active else theme.dim_cursor)
                yield strip
                y += 1

    def _scroll_to_cursor(self, height: int) -> None:
        on_last_page = self._count_fitting(reversed(range(len(self.items))), height)
        up_to_cursor = self._count_fitting(range(self.index, -1, -1), height)
        self._top = min(self._top, self.index, len(self.items) - on_last_page)
        self._top = max(self._top, self.index - up_to_cursor + 1)

    def _count_fitting(self, indexes: Iterable[int], height: int) -> int:
        """How many of these items, taken in order, fit in the height. It is at least 1."""
        count = 0
        for index in indexes:
            height -= self.item_height(self.items[index])
            if height < 0:
                break
            count += 1
        return max(1, count)
