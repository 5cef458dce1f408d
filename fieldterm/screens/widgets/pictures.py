"""Draws pictures with half-block characters, which work in every terminal, in tmux and over SSH."""

import io
import warnings

from rich.color import Color
from rich.style import Style
from rich.text import Text

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
_MAX_PIXELS = 40_000_000


def picture_lines(data: bytes, columns: int, rows: int, background: str) -> list[Text]:
    """Draw a picture to fit `columns` and `rows`. This is slow, so call it in a thread.

    Returns no lines if the bytes are not a picture that can be read.
    """
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"):
            opened = Image.open(io.BytesIO(data), formats=_FORMATS)
        if opened.width * opened.height > _MAX_PIXELS:
            return []
        opened.thumbnail((max(1, columns), rows * 2))
        picture = opened.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return []

    # A character shows two pixels, one above the other, so the height must be even.
    width = picture.width
    height = picture.height + picture.height % 2
    opaque = Image.new("RGB", (width, height), background)
    opaque.paste(picture, mask=picture)
    pixels = opaque.tobytes()

    def colour_at(x: int, y: int) -> Color:
        offset = 3 * (y * width + x)
        return Color.from_rgb(*pixels[offset : offset + 3])

    lines = []
    for y in range(0, height, 2):
        line = Text()
        for x in range(width):
            line.append("▀", Style.from_color(colour_at(x, y), colour_at(x, y + 1)))
        lines.append(line)
    return lines
