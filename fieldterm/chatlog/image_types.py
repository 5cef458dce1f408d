"""Recognising an image by its first bytes, since a file's name or stated type may be wrong."""

import re

_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}


def image_type(data: bytes) -> str:
    """Return the image's media type, or "" if the data is not an image."""
    return next((name for name, start in _SIGNATURES.items() if start.match(data)), "")
