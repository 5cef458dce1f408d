"""Fits a picture to whole cells, and encodes it with textual-image. It is slow to import."""

import math
import re
import sys
from types import SimpleNamespace
from unittest.mock import patch

from PIL import Image
from textual_image._pixeldata import PixelData
from textual_image._sixel import SixelOptions, image_to_sixels

from fieldterm.pictures import decode_picture
from fieldterm.screens.pictures.terminal import Graphics

# If it saw a terminal, this import would query it, and take keys from the running app.
with patch.object(sys, "__stdout__", SimpleNamespace(isatty=lambda: False, fileno=lambda: 1)):
    from textual_image.renderable.tgp import _NUMBER_TO_DIACRITIC, _PLACEHOLDER

_MAX_CELLS = len(_NUMBER_TO_DIACRITIC)
_KITTY_CHUNK_CHARS = 4096
_SIXEL_COLOURS = 256
_SIXEL_COLOUR_DEFINITION = re.compile(r"(#\d+);2;\d+;\d+;\d+")
_MIN_STRETCHED_CELLS = 10
_MIN_SHARP_SCALE = 4
"""A picture that is enlarged this much, such as a small array, keeps its square pixels."""


class EncodedPicture:
    """A picture that covers `columns` by `rows` cells. Making one is slow, so use a thread."""

    def __init__(
        self, data: bytes, columns: int, rows: int, background: str, graphics: Graphics
    ) -> None:
        self.graphics = graphics
        cell_width, cell_height = graphics.cell_size
        columns = max(1, min(columns, _MAX_CELLS))
        rows = max(1, min(rows, _MAX_CELLS))
        picture = _resized(decode_picture(data), columns, rows, graphics)
        self.columns = math.ceil(picture.width / cell_width)
        self.rows = math.ceil(picture.height / cell_height)
        padded = Image.new("RGB", (self.columns * cell_width, self.rows * cell_height), background)
        padded.paste(picture, mask=picture)

        if graphics.protocol == "kitty":
            self._base64_png = PixelData(padded).to_base64()
            self.size_in_bytes = len(self._base64_png)
        else:
            # One palette for all rows, or the same colour would differ from row to row.
            self._pixels = padded.quantize(_SIXEL_COLOURS, Image.Quantize.MAXCOVERAGE)
            self._sixel_rows = [self._encode_sixel(y, 0, self.columns) for y in range(self.rows)]
            self.size_in_bytes = padded.width * padded.height + sum(map(len, self._sixel_rows))

    def sixel(self, row: int, column: int, count: int) -> str:
        """Return the Sixel image of `count` cells in one row."""
        if count == self.columns:
            return self._sixel_rows[row]
        return self._encode_sixel(row, column, count)

    def kitty_upload(self, image_id: int) -> list[str]:
        """Return the commands that give the terminal this picture, without showing it yet."""
        commands = []
        options = f"a=T,U=1,f=100,i={image_id},c={self.columns},r={self.rows},"
        for start in range(0, len(self._base64_png), _KITTY_CHUNK_CHARS):
            stop = start + _KITTY_CHUNK_CHARS
            has_more = int(stop < len(self._base64_png))
            commands.append(f"{options}q=2,m={has_more};{self._base64_png[start:stop]}")
            options = ""
        return commands

    def kitty_cells(self, image_id: int, row: int, column: int, count: int) -> str:
        """Return the characters that show `count` cells of one row of an uploaded picture."""
        marks = "".join(chr(_NUMBER_TO_DIACRITIC[n]) for n in (row, column, image_id >> 24))
        # A cell without marks continues the one on its left. The colour is the id's low byte.
        cell = chr(_PLACEHOLDER)
        return f"\x1b[38;5;{image_id & 0xFF}m{cell}{marks}{cell * (count - 1)}\x1b[39m"

    def _encode_sixel(self, row: int, column: int, count: int) -> str:
        width, height = self.graphics.cell_size
        box = (column * width, row * height, (column + count) * width, (row + 1) * height)
        pixels = self._pixels.crop(box).convert("RGB")
        sixel = image_to_sixels(pixels, SixelOptions(quantize="adaptive"))
        # The library takes defining a colour to select it too, which xterm does not.
        sixel = _SIXEL_COLOUR_DEFINITION.sub(r"\g<0>\1", sixel)
        # Sixels are 6 pixels tall. The spare ones must be transparent, to spare the next row.
        return sixel.replace("\x1bP0;0;0q", "\x1bP0;1;0q", 1)


def _resized(picture: Image.Image, columns: int, rows: int, graphics: Graphics) -> Image.Image:
    cell_width, cell_height = graphics.cell_size
    scale = min(
        columns * cell_width / picture.width, rows * cell_height / picture.height, cell_width
    )
    size = _side(picture.width * scale, cell_width), _side(picture.height * scale, cell_height)
    if scale >= _MIN_SHARP_SCALE:
        return picture.resize(size, Image.Resampling.NEAREST)
    return picture.resize(size, Image.Resampling.LANCZOS)


def _side(pixels: float, cell_pixels: int) -> int:
    """A long side is stretched to whole cells, which shows less than a margin would."""
    cells = round(pixels / cell_pixels)
    return cells * cell_pixels if cells >= _MIN_STRETCHED_CELLS else max(1, int(pixels))
