"""Draws line art in Braille, which has eight dots to a cell where half blocks have two."""

from rich.color import Color
from rich.style import Style
from rich.text import Text

from fieldterm.pictures import LINE_ART_KEY, decode_picture

_BLANK = 0x2800
_DOT_BITS = ((1, 8), (2, 16), (4, 32), (64, 128))
_MIN_INK = 16  # Of 255, in one pixel of the picture.
_SHARE_OF_STRONGEST = 0.035  # Fainter specks would hide the shape.
_SHARE_OF_NEIGHBOUR = 0.55
_MIN_CHROMA = 24
_BRIGHTNESS = 208


def braille_lines(data: bytes, columns: int, rows: int) -> list[Text]:
    """Fit a picture that is marked as line art to a space. Any other picture gives no lines."""
    if LINE_ART_KEY.encode() not in data:
        return []
    import numpy as np
    from PIL import Image

    picture = decode_picture(data)
    if LINE_ART_KEY not in picture.info:
        return []
    pixels = np.asarray(picture)[:, :, :3].astype(np.float32)
    ground = np.median(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), axis=0)
    red, green, blue = np.moveaxis(np.abs(pixels - ground), 2, 0)
    ink = np.maximum(np.maximum(red, green), blue)

    scale = min(2 * max(1, columns) / picture.width, 4 * max(1, rows) / picture.height)
    width = max(1, round(picture.width * scale / 2))
    height = max(1, round(picture.height * scale / 4))

    def shrink(
        plane: "np.typing.ArrayLike", size: tuple[int, int]
    ) -> "np.typing.NDArray[np.float32]":
        return np.asarray(Image.fromarray(np.asarray(plane)).resize(size, Image.Resampling.BOX))

    # A dot competes with its neighbours, so a faint line shows, and a strong one stays thin.
    dot_ink = shrink(ink, (2 * width, 4 * height))
    neighbours = np.lib.stride_tricks.sliding_window_view(np.pad(dot_ink, 1), (3, 3))
    has_ink = dot_ink > max(_MIN_INK * min(1, scale**2), _SHARE_OF_STRONGEST * dot_ink.max())
    dots = has_ink & (dot_ink >= _SHARE_OF_NEIGHBOUR * neighbours.max(axis=(2, 3)))
    codes = np.einsum("ydxa,da->yx", dots.reshape(height, 4, width, 2), _DOT_BITS)

    tints = [shrink(pixels[:, :, channel] * ink, (width, height)) for channel in range(3)]
    colours = np.stack(tints, axis=2) / np.maximum(shrink(ink, (width, height)), 1e-6)[:, :, None]
    lines = []
    for row_codes, row_colours in zip(codes.tolist(), colours.tolist(), strict=True):
        line = Text(no_wrap=True)
        for code, colour in zip(row_codes, row_colours, strict=True):
            if code:
                line.append(chr(_BLANK + code), _style(colour))
            else:
                line.append(" ")
        lines.append(line)
    return lines


def _style(colour: list[float]) -> Style | None:
    """Keep the hue, at a brightness that shows on any theme. Grey ink takes the text's colour."""
    if max(colour) - min(colour) < _MIN_CHROMA:
        return None
    # Coarse steps let neighbouring cells share a colour, which is fewer bytes to send.
    rounded = (16 * round(part * _BRIGHTNESS / max(colour) / 16) for part in colour)
    return Style(color=Color.from_rgb(*rounded))
