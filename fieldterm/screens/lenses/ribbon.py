"""The widget between two columns, which draws the curve that joins their bands."""

from collections.abc import Iterator

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from fieldterm.screens.widgets.canvas import Canvas
from fieldterm.screens.widgets.transcript import Transcript


class Ribbon(Canvas):
    def __init__(self, left: Transcript, right: Transcript) -> None:
        super().__init__()
        self._left = left
        self._right = right

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        left_extent = self._left.band_extent()
        right_extent = self._right.band_extent()
        if left_extent is None or right_extent is None:
            return
        left_top, left_bottom = left_extent
        right_top, right_bottom = right_extent
        top_edge = _curve(left_top, right_top, width)
        bottom_edge = _curve(left_bottom, right_bottom, width)
        # Each cell takes the wider of its two sides, so that a steep ribbon has no holes.
        filled_half_lines = [
            range(round(min(top_edge[x : x + 2])), round(max(bottom_edge[x : x + 2])))
            for x in range(width)
        ]
        segments = self._segments()
        for y in range(height):
            yield Strip(
                segments[2 * y in filled, 2 * y + 1 in filled] for filled in filled_half_lines
            )

    def _segments(self) -> dict[tuple[bool, bool], Segment]:
        """Return how to draw a cell, by whether its upper and its lower half are filled."""
        theme = self.theme_styles
        half_style = Style(color=theme.palette.band)
        segments = {
            (False, False): Segment(" "),
            (True, False): Segment("▀", half_style),
            (False, True): Segment("▄", half_style),
            (True, True): Segment(" ", theme.band),
        }
        if theme.colourless:
            return {halves: Segment("░" if any(halves) else " ") for halves in segments}
        return segments


def _curve(left_y: int, right_y: int, width: int) -> list[float]:
    """Return an S-shaped curve between two lines: its height, in half lines, at each cell edge."""
    heights = []
    for x in range(width + 1):
        t = x / width
        heights.append(2 * (left_y + (right_y - left_y) * t * t * (3 - 2 * t)))  # Smoothstep.
    return heights
