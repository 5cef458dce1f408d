"""A list of any length whose rows are drawn on demand."""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

from rich.text import Text
from textual.strip import Strip

from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import CONSOLE, fitted, scroll_marks, to_strip
from fieldterm.screens.widgets.cursor import CursorCanvas

Item = TypeVar("Item")


class RowList(CursorCanvas, Generic[Item]):
    def __init__(
        self, draw_row: Callable[[Item, int, ThemeStyles], list[Text]], *, id: str
    ) -> None:
        """`draw_row` gets an item and a width, and gives every item the same number of lines."""
        super().__init__(id=id)
        self._draw_row = draw_row
        self.items: Sequence[Item] = ()
        self.index = 0
        self.when_empty = Text()
        self.steered = False
        """A text field has the focus and moves this cursor, which therefore stays lit."""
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

    def step(self, direction: int) -> None:
        self.select(self.index + direction)

    def page(self, lines: int) -> None:
        self.select(self.index + int(lines / self._row_height))

    def jump(self, to_end: bool) -> None:
        self.select(len(self.items) if to_end else 0)

    def point_at(self, y: int) -> None:
        self.select(self._top + y // self._row_height)

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        ink, inner = self.ink, max(1, width - 3)
        if not self.items:
            for line in Text.assemble("\n", self.when_empty).wrap(CONSOLE, inner):
                yield to_strip(Text.assemble("  ", line))
            return
        self._row_height = len(self._draw_row(self.items[self.index], inner, ink))
        shown = max(1, height // self._row_height)
        self._top = min(self._top, self.index, max(0, len(self.items) - shown))
        self._top = max(self._top, self.index - shown + 1)
        thumb, y = scroll_marks(height, self._top, shown, len(self.items)), 0
        for index in range(self._top, min(len(self.items), self._top + shown)):
            here, lit = index == self.index, self.has_focus or self.steered
            for line in self._draw_row(self.items[index], inner, ink):
                edge = Text("▌ " if here and lit else "  ", ink.user)
                row = Text.assemble(
                    edge, fitted(line, inner), ("▕" if y in thumb else " ", ink.faint)
                )
                strip, y = to_strip(row), y + 1
                yield (
                    strip.apply_style(ink.cursor if lit else ink.resting_cursor) if here else strip
                )
