"""`tool_pictures`, with which a box's tool shows the model pictures."""

from __future__ import annotations

import base64
import os
from pathlib import Path
from typing import Any

from .display import to_display_data

_MAX_PICTURES = 8
_MAX_TOTAL_BYTES = 40 << 20


class ToolPictures(dict[str, Any]):
    """A tool's JSON result, with the pictures that travel beside it."""

    def __init__(self, files: list[bytes], note: str) -> None:
        super().__init__(note=note, pictures=len(files))
        self.encoded = [base64.b64encode(file).decode() for file in files]


def tool_pictures(images: Any, note: str = "") -> ToolPictures:
    """Return this from a tool to show the model one picture, or a list of them.

    A picture is a file's path or bytes, a Pillow image, a figure, or an RGB array of uint8.
    """
    if not isinstance(images, (list, tuple)):
        images = [images]
    if len(images) > _MAX_PICTURES:
        raise ValueError(f"a tool can return up to {_MAX_PICTURES} pictures, not {len(images)}")
    files = [_picture_file(image) for image in images]
    if sum(map(len, files)) > _MAX_TOTAL_BYTES:
        raise ValueError(f"the pictures are over the limit of {_MAX_TOTAL_BYTES >> 20} MB")
    return ToolPictures(files, str(note))


def _picture_file(image: Any) -> bytes:
    if isinstance(image, (bytes, bytearray)):
        return bytes(image)
    if isinstance(image, (str, os.PathLike)):
        return Path(image).read_bytes()
    shown = to_display_data(image, width=80)
    if "picture" not in shown:
        raise TypeError(f"this {type(image).__name__} is not a picture: {shown['text'][-80:]}")
    encoded, _suffix = shown["picture"]
    return base64.b64decode(encoded)
