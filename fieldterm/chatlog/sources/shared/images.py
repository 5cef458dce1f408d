"""Images that a log holds as base64."""

import binascii

from fieldterm.chatlog.model import Image
from fieldterm.chatlog.sources.reader import Reading


def image_from_base64(data: str, media_type: str, reading: Reading, name: str = "") -> Image:
    """Store the image in the archive. If its data is missing or bad, return only a caption."""
    try:
        decoded = binascii.a2b_base64(data)
    except ValueError:
        decoded = b""
    if decoded:
        return reading.keep_image(decoded, media_type, name)
    return Image(caption=f"{name} (not in the log)" if name else "not in the log")
