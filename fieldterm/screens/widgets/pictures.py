"""Pictures drawn with half blocks, which every terminal, tmux and SSH can carry."""

import io
import warnings

from rich.color import Color
from rich.style import Style
from rich.text import Text

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
_MAX_PIXELS = 40_000_000


def picture_lines(data: bytes, columns: int, rows: int, background: str) -> list[Text]:
    """No lines if the bytes are not a picture that we can read. Slow: call it in a thread."""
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
    width, height = picture.width, picture.height + picture.height % 2
    flat = Image.new("RGB", (width, height), background)
    flat.paste(picture, mask=picture)
    pixels = flat.tobytes()

    def colour(x: int, y: int) -> Color:
        at = 3 * (y * width + x)
        return Color.from_rgb(*pixels[at : at + 3])

    return [
        Text.assemble(
            *(("▀", Style.from_color(colour(x, y), colour(x, y + 1))) for x in range(width))
        )
        for y in range(0, height, 2)
    ]
