"""Scrolls over rows whose heights are known only once they have been laid out."""

from collections.abc import Callable, Iterator


class Viewport:
    """A scroll position, kept as a row and a line within that row.

    This way, the rows outside the view never have to be laid out. In every method, `height` is
    the number of lines in the view.
    """

    def __init__(self, row_count: Callable[[], int], row_height: Callable[[int], int]) -> None:
        self._row_count = row_count
        self._row_height = row_height
        self.row = 0
        self.line = 0

    def reset(self) -> None:
        """Scroll to the top."""
        self.row = 0
        self.line = 0

    def visible_lines(self, height: int) -> Iterator[tuple[int, int]]:
        """For each line of the view, yield its row and its line number within that row."""
        row = self.row
        first_line = self.line
        remaining = height
        while remaining > 0 and row < self._row_count():
            lines = range(first_line, min(self._row_height(row), first_line + remaining))
            for line in lines:
                yield row, line
            remaining -= len(lines)
            row += 1
            first_line = 0

    def visible_lines_of(self, row: int, height: int) -> list[int]:
        """Return the numbers of a row's lines that are in the view."""
        return [line for visible_row, line in self.visible_lines(height) if visible_row == row]

    def shows_whole_row(self, row: int, height: int) -> bool:
        return len(self.visible_lines_of(row, height)) == self._row_height(row)

    def scroll(self, lines: int, height: int) -> None:
        """Scroll down, or up if `lines` is negative, but not past the first or the last line."""
        self._move(lines)
        empty_lines = height - len(list(self.visible_lines(height)))
        if empty_lines > 0:
            self._move(-empty_lines)

    def clamp(self, height: int) -> None:
        """Make the position valid again after the rows or the height have changed."""
        self.scroll(0, height)

    def scroll_to(self, row: int, line: int, y: int, height: int) -> None:
        """Scroll so that this line of this row is `y` lines from the top of the view."""
        self.row = row
        self.line = line
        self.scroll(-y, height)

    def bring_into_view(self, row: int, height: int, from_below: bool = False) -> None:
        """Scroll as little as possible to show a row.

        A row that is taller than the view shows its top, or its bottom with `from_below`.
        """
        if self.shows_whole_row(row, height):
            return
        row_height = self._row_height(row)
        if row_height > height:
            first_line = row_height - height if from_below else 0
            self.scroll_to(row, first_line, 0, height)
        elif row <= self.row:
            self.scroll_to(row, 0, 0, height)
        else:
            self.scroll_to(row, 0, height - row_height, height)

    def _move(self, lines: int) -> None:
        row_count = self._row_count()
        if row_count == 0:
            self.reset()
            return
        self.row = min(self.row, row_count - 1)
        self.line = min(self.line, self._row_height(self.row) - 1) + lines
        while self.line < 0 and self.row > 0:
            self.row -= 1
            self.line += self._row_height(self.row)
        while self.row < row_count - 1 and self.line >= self._row_height(self.row):
            self.line -= self._row_height(self.row)
            self.row += 1
        self.line = max(0, min(self.line, self._row_height(self.row) - 1))
