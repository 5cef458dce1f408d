"""Pictures that a log holds as base64."""

import binascii

from fieldterm.chatlog.model import Image
from fieldterm.chatlog.sources.reader import Reading


def image_from_base64(data: str, media_type: str, reading: Reading, name: str = "") -> Image:
    try:
        picture = binascii.a2b_base64(data)
    except ValueError:
        picture = b""
    if picture:
        return reading.keep_image(picture, media_type, name)
    return Image(caption=f"{name} (not in the log)" if name else "not in the log")
