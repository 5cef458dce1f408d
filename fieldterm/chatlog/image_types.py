"""Telling a picture by its first bytes, since a file's name or a stated type may be wrong."""

import re

_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}


def image_type(data: bytes) -> str:
    """Its media type; empty if it is no picture."""
    return next((name for name, start in _SIGNATURES.items() if start.match(data)), "")
