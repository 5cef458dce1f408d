"""Pictures in widgets. Half-block characters draw them in a terminal that has no graphics."""

from collections.abc import Callable
from typing import NamedTuple

from rich.color import Color
from rich.style import Style
from rich.text import Text
from textual.widget import Widget

from fieldterm.errors import FieldtermError
from fieldterm.pictures import decode_picture
from fieldterm.screens.base_app import BaseApp


class Picture(NamedTuple):
    caption: str
    read: Callable[[], bytes | None]
    """Returns the picture's file. It blocks, and may raise OSError."""


class PictureSource:
    """A mixin for a widget whose pictures the app's key can open."""

    def pictures_in_view(self) -> list[Picture]:
        raise NotImplementedError


def pictures_on_screen(screen: Widget) -> list[Picture]:
    """Return the pictures of the focused widget or, if it has none, of every visible widget."""
    pictures = []
    for widget in screen.walk_children(Widget):
        if isinstance(widget, PictureSource) and widget.size:
            in_view = widget.pictures_in_view()
            if in_view and widget.has_focus:
                return in_view
            pictures += in_view
    return pictures


def picture_hint(app: BaseApp) -> str:
    """Return what follows a caption, to name the key that opens the picture."""
    return f" · {app.key_label('app.view_picture', 'f7')} opens it"


def picture_lines(data: bytes, columns: int, rows: int, background: str) -> list[Text]:
    """Draw a picture to fit `columns` and `rows`. This is slow, so call it in a thread.

    Returns no lines if the bytes are not a picture that can be read.
    """
    from PIL import Image

    try:
        picture = decode_picture(data, (max(1, columns), rows * 2))
    except FieldtermError:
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
