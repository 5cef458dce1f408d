"""Prepares a picture for a tool's result."""

import io

MAX_SIDE_PIXELS = 1568


def to_model_png(picture: bytes) -> bytes:
    """Convert an image file to a PNG that is small enough for every provider."""
    from PIL import Image

    with Image.open(io.BytesIO(picture)) as opened:
        converted = opened.convert("RGBA")
    converted.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
    png = io.BytesIO()
    converted.save(png, "PNG")
    return png.getvalue()
