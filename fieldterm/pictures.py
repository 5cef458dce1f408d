"""Decodes untrusted pictures, and hands them to the desktop's viewer."""

import hashlib
import io
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically
from fieldterm.folders import cache_folder, make_private
from fieldterm.settings import is_over_ssh

if TYPE_CHECKING:
    from PIL.Image import Image

CHART_KEY = "fieldterm-chart"
"""The text chunk in which the PNG of a `chart()` keeps its data, so it can be drawn as text."""
LINE_ART_KEY = "fieldterm-line-art"
"""The text chunk that marks a PNG as lines or dots on a plain ground, for drawing in Braille."""

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
_MAX_PIXELS = 40_000_000
_MAX_KEPT_FILES = 50
_VIEWER_START_SECONDS = 1.5


def decode_picture(data: bytes, max_size: tuple[int, int] | None = None) -> "Image":
    """Return the picture in RGBA, shrunk to fit `max_size`. This is slow, so use a thread."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"):
            opened = Image.open(io.BytesIO(data), formats=_FORMATS)
        if opened.width * opened.height > _MAX_PIXELS:
            raise FieldtermError(f"The picture has more than {_MAX_PIXELS:,} pixels.")
        if max_size:
            opened.thumbnail(max_size)
        return opened.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise FieldtermError("That is not a picture that can be read.") from None


def plain_png(data: bytes, max_size: tuple[int, int] | None = None) -> bytes:
    """Return a new PNG that has the picture's pixels, and whether it is line art, but no more."""
    from PIL.PngImagePlugin import PngInfo

    picture = decode_picture(data, max_size)
    chunks = PngInfo()
    if LINE_ART_KEY in picture.info:
        chunks.add_text(LINE_ART_KEY, "1")
    picture.info.clear()
    png = io.BytesIO()
    picture.save(png, "PNG", pnginfo=chunks)
    return png.getvalue()


def open_or_save(data: bytes) -> str:
    """Save the picture, open it if there is a desktop, and return a sentence that says which."""
    png = plain_png(data)
    folder = make_private(cache_folder() / "pictures")
    path = folder / f"{hashlib.sha256(png).hexdigest()[:12]}.png"
    write_atomically(path, png)
    newest_first = sorted(folder.glob("*.png"), key=os.path.getmtime, reverse=True)
    for old in newest_first[_MAX_KEPT_FILES:]:
        old.unlink(missing_ok=True)
    return f"Opened {path}" if _open_in_viewer(path) else f"Saved in {path}"


def _open_in_viewer(path: Path) -> bool:
    if sys.platform == "darwin" and not is_over_ssh():
        program = shutil.which("open")
    elif os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        program = shutil.which("xdg-open")
    else:
        program = None
    if program is None:
        return False
    viewer = subprocess.Popen(
        [program, path.absolute()],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        return viewer.wait(_VIEWER_START_SECONDS) == 0
    except subprocess.TimeoutExpired:  # On some desktops, xdg-open lasts as long as the viewer.
        return True
