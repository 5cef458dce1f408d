"""Measuring a picture: how much of it is drawn on, how much has a colour, and its bars."""

import io
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

MIN_DRAWN_SHARE = 0.01
"""A capture counts as a picture if at least this share of it is not background."""
# Both tolerances are straight distances in RGB.
_COLOUR_TOLERANCE = 48
_BACKGROUND_TOLERANCE = 12
# Edges are blurred, and a grid line may cross a bar.
_PIXEL_TOLERANCE = 2
_WHITE = 255, 255, 255

Rgb = tuple[int, ...]


class Bar(NamedTuple):
    """An upright bar of a chart, measured in pixels."""

    left: int
    width: int
    height: int
    bottom: int
    colour_index: int
    """Its colour's index in the list of colours that were looked for."""


class Capture:
    """A box's picture, with any transparent parts made white."""

    def __init__(self, png: bytes) -> None:
        with Image.open(io.BytesIO(png)) as image:
            page = Image.new("RGBA", image.size, _WHITE)
            page.alpha_composite(image.convert("RGBA"))
        self._pixels = np.asarray(page.convert("RGB"), dtype=np.int32)

    def drawn_share(self) -> float:
        return float(1 - self._mask(self._background(), _BACKGROUND_TOLERANCE).mean())

    def share_of(self, colour: str) -> float:
        return float(self._mask(ImageColor.getrgb(colour), _COLOUR_TOLERANCE).mean())

    def main_colour(self) -> str | None:
        """Return the most common colour apart from the background, as `#rrggbb`."""
        drawn = self._pixels[~self._mask(self._background(), _COLOUR_TOLERANCE)]
        if len(drawn) == 0:
            return None
        return "#" + bytes(_most_common_colour(drawn)).hex()

    def find_bars(self, colours: list[str]) -> list[Bar]:
        """Return the bars that have these colours, from left to right."""
        groups: list[list[Bar]] = []
        for column in self._find_columns(colours):
            if groups and _is_same_bar(groups[-1][-1], column):
                groups[-1].append(column)
            else:
                groups.append([column])
        min_width = max(2, self._pixels.shape[1] // 300)
        bars = []
        for group in groups:
            if len(group) >= min_width:
                middle_column = group[len(group) // 2]
                bars.append(middle_column._replace(width=len(group)))
        return _on_baseline(bars)

    def _find_columns(self, colours: list[str]) -> list[Bar]:
        """Return the longest run of these colours in each column of pixels, as a thin bar."""
        distances = np.stack([self._squared_distances(ImageColor.getrgb(each)) for each in colours])
        matches = distances.min(axis=0) <= _COLOUR_TOLERANCE**2
        nearest_colour = distances.argmin(axis=0)
        columns = []
        for x in np.flatnonzero(matches.any(axis=0)).tolist():
            rows = np.flatnonzero(matches[:, x])
            run_starts = np.flatnonzero(np.diff(rows) > _PIXEL_TOLERANCE + 1) + 1
            run = max(np.split(rows, run_starts), key=len)
            top, middle, bottom = int(run[0]), int(run[len(run) // 2]), int(run[-1])
            columns.append(Bar(x, 1, bottom - top + 1, bottom, int(nearest_colour[middle, x])))
        return columns

    def _background(self) -> Rgb:
        """Return the most common colour at the edges if it is white, black or grey, or else white.

        So an image that is all red counts as a picture.
        """
        pixels = self._pixels
        edges = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
        colour = _most_common_colour(edges)
        is_grey = max(colour) - min(colour) <= 2 * _BACKGROUND_TOLERANCE
        return colour if is_grey else _WHITE

    def _squared_distances(self, colour: Rgb) -> NDArray[np.int32]:
        differences = self._pixels - np.array(colour, np.int32)
        return np.asarray((differences**2).sum(axis=2), np.int32)

    def _mask(self, colour: Rgb, tolerance: int) -> NDArray[np.bool_]:
        """Return which pixels are close to a colour."""
        return self._squared_distances(colour) <= tolerance**2


def _is_same_bar(previous: Bar, column: Bar) -> bool:
    return (
        column.left == previous.left + 1
        and column.colour_index == previous.colour_index
        and abs(column.height - previous.height) <= _PIXEL_TOLERANCE
    )


def _on_baseline(bars: list[Bar]) -> list[Bar]:
    """Keep the bars on the line that carries the most area. That leaves out a legend's patches."""
    area_by_bottom = Counter[int]()
    for bar in bars:
        area_by_bottom[bar.bottom] += bar.width * bar.height
    baseline = max(area_by_bottom, key=lambda bottom: area_by_bottom[bottom], default=0)
    return [bar for bar in bars if abs(bar.bottom - baseline) <= _PIXEL_TOLERANCE]


def _most_common_colour(pixels: NDArray[np.int32]) -> Rgb:
    packed = pixels @ np.array([1 << 16, 1 << 8, 1])
    values, counts = np.unique(packed, return_counts=True)
    return tuple(int(values[counts.argmax()]).to_bytes(3))
