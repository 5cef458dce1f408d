"""Scrolling over rows whose heights are known only once they are drawn.

A position is a row and a line within it, so nothing outside the view is ever laid out.
"""

from collections.abc import Callable, Iterator


class Viewport:
    def __init__(self, count: Callable[[], int], height_of: Callable[[int], int]) -> None:
        self._count, self._height_of = count, height_of
        self.row = self.line = 0

    def visible(self, height: int) -> Iterator[tuple[int, int]]:
        """The row and the line within it, for each line of the view."""
        row, line = self.row, self.line
        while height > 0 and row < self._count():
            shown = range(line, min(self._height_of(row), line + height))
            yield from ((row, at) for at in shown)
            row, line, height = row + 1, 0, height - len(shown)

    def shows_whole(self, row: int, height: int) -> bool:
        return sum(at == row for at, _ in self.visible(height)) == self._height_of(row)

    def scroll(self, lines: int, height: int) -> None:
        """Stops at the top, and where the last line meets the bottom of the view."""
        self._shift(lines)
        if (short := height - sum(1 for _ in self.visible(height))) > 0:
            self._shift(-short)

    def place(self, row: int, line: int, y: int, height: int) -> None:
        """Put a line of a row `y` lines from the top."""
        self.row, self.line = row, line
        self.scroll(-y, height)

    def bring_into_view(self, row: int, height: int, from_below: bool = False) -> None:
        """Scroll no more than it takes. A row taller than the view shows the end we came to."""
        size = self._height_of(row)
        if self.shows_whole(row, height):
            return
        if size > height:
            self.place(row, size - height if from_below else 0, 0, height)
        else:
            self.place(row, 0, 0 if row <= self.row else height - size, height)

    def _shift(self, lines: int) -> None:
        if not (count := self._count()):
            self.row = self.line = 0
            return
        self.row = min(self.row, count - 1)
        self.line = min(self.line, self._height_of(self.row) - 1) + lines
        while self.line < 0 and self.row > 0:
            self.row -= 1
            self.line += self._height_of(self.row)
        while self.row < count - 1 and self.line >= self._height_of(self.row):
            self.line -= self._height_of(self.row)
            self.row += 1
        self.line = max(0, min(self.line, self._height_of(self.row) - 1))
