"""The band between two columns, flowing from a lens block to the stretch that it cites."""

from collections.abc import Iterator

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from fieldterm.screens.widgets.canvas import Canvas
from fieldterm.screens.widgets.transcript import Transcript


class Ribbon(Canvas):
    def __init__(self, left: Transcript, right: Transcript) -> None:
        super().__init__()
        self._left, self._right = left, right

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        left, right = self._left.band_extent(), self._right.band_extent()
        if left is None or right is None:
            return

        def edge(side: int, x: int) -> float:
            """In half lines, eased so that the band leaves and arrives level."""
            along = x / width
            return 2 * (left[side] + (right[side] - left[side]) * along * along * (3 - 2 * along))

        # Each column covers both of its borders, so that a steep band has no holes.
        tops = [round(min(edge(0, x), edge(0, x + 1))) for x in range(width)]
        bottoms = [round(max(edge(1, x), edge(1, x + 1))) for x in range(width)]
        ink = self.ink
        half = Style(color=ink.palette.band)
        cells = {
            (False, False): Segment(" "),
            (True, False): Segment("▀", half),
            (False, True): Segment("▄", half),
            (True, True): Segment(" ", ink.band),
        }
        if ink.colourless:
            cells = {halves: Segment("░" if any(halves) else " ") for halves in cells}
        for y in range(height):
            yield Strip(
                cells[top <= 2 * y < bottom, top <= 2 * y + 1 < bottom]
                for top, bottom in zip(tops, bottoms, strict=True)
            )
