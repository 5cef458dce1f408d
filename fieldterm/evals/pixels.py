"""Measuring a capture: how much is drawn, how much has a colour, and its bars."""

import io
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

_SAME_COLOUR = 48
"""As a straight distance in RGB."""
_SAME_AS_BACKGROUND = 12
LEAST_DRAWN = 0.01
"""The share of a capture that makes it a picture."""
_WHITE = 255, 255, 255
_SLACK = 2
"""Pixels. Edges are blurred, and a grid line may cross a bar."""

Rgb = tuple[int, ...]


class Bar(NamedTuple):
    left: int
    width: int
    height: int
    bottom: int
    colour: int
    """Its place among the colours that were looked for."""


class Capture:
    def __init__(self, png: bytes) -> None:
        with Image.open(io.BytesIO(png)) as opened:
            page = Image.new("RGBA", opened.size, _WHITE)
            page.alpha_composite(opened.convert("RGBA"))
        self._pixels = np.asarray(page.convert("RGB"), dtype=np.int32)

    def drawn_share(self) -> float:
        return float(1 - self._near(self._background(), _SAME_AS_BACKGROUND).mean())

    def share_of(self, colour: str) -> float:
        return float(self._near(ImageColor.getrgb(colour), _SAME_COLOUR).mean())

    def main_colour(self) -> str | None:
        """The commonest, apart from the background."""
        drawn = self._pixels[~self._near(self._background(), _SAME_COLOUR)]
        return "#" + bytes(_commonest(drawn)).hex() if len(drawn) else None

    def bars(self, colours: list[str]) -> list[Bar]:
        """From left to right. They stand on one line, which leaves out a legend's patches."""
        distances = np.stack([self._distances(ImageColor.getrgb(colour)) for colour in colours])
        matches, nearest = distances.min(axis=0) <= _SAME_COLOUR**2, distances.argmin(axis=0)
        groups: list[list[Bar]] = []
        for x in np.flatnonzero(matches.any(axis=0)).tolist():
            rows = np.flatnonzero(matches[:, x])
            run = max(np.split(rows, np.flatnonzero(np.diff(rows) > _SLACK + 1) + 1), key=len)
            top, bottom = int(run[0]), int(run[-1])
            column = Bar(x, 1, bottom - top + 1, bottom, int(nearest[run[len(run) // 2], x]))
            if groups and _continues(groups[-1][-1], column):
                groups[-1].append(column)
            else:
                groups.append([column])
        narrowest = max(2, matches.shape[1] // 300)
        wide = (group for group in groups if len(group) >= narrowest)
        found = [group[len(group) // 2]._replace(width=len(group)) for group in wide]
        areas = Counter[int]()
        for bar in found:
            areas[bar.bottom] += bar.width * bar.height
        base = max(areas, key=areas.__getitem__, default=0)
        return [bar for bar in found if abs(bar.bottom - base) <= _SLACK]

    def _background(self) -> Rgb:
        """The edge's commonest colour if that is white, black or grey. A flat red is a picture."""
        pixels = self._pixels
        colour = _commonest(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]))
        return colour if max(colour) - min(colour) <= 2 * _SAME_AS_BACKGROUND else _WHITE

    def _distances(self, colour: Rgb) -> NDArray[np.int32]:
        """Squared."""
        return np.asarray(((self._pixels - np.array(colour, np.int32)) ** 2).sum(axis=2), np.int32)

    def _near(self, colour: Rgb, distance: int) -> NDArray[np.bool_]:
        return self._distances(colour) <= distance**2


def _continues(last: Bar, column: Bar) -> bool:
    is_beside = column.left == last.left + 1 and column.colour == last.colour
    return is_beside and abs(column.height - last.height) <= _SLACK


def _commonest(pixels: NDArray[np.int32]) -> Rgb:
    values, counts = np.unique(pixels @ np.array([1 << 16, 1 << 8, 1]), return_counts=True)
    return tuple(int(values[counts.argmax()]).to_bytes(3))
