"""Reading text as people save it, and writing it so that a crash leaves old or new."""

import codecs
import os
import tempfile
from pathlib import Path

from fieldterm.errors import FieldtermError
from fieldterm.folders import make_private


def decode_text(data: bytes, origin: object) -> str:
    """UTF-8 or marked UTF-16 as text with LF line ends. `origin` names it in an error."""
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FieldtermError(f"{origin}: line {line} is not UTF-8; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    return decode_text(path.read_bytes(), path)


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace the file in one step, flushed to disk and readable by its owner alone."""
    handle, temporary = tempfile.mkstemp(
        dir=make_private(path.parent), prefix=f".{path.name}.", suffix=".tmp"
    )
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise


def open_to_append(path: Path) -> int:
    make_private(path.parent)
    return os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o600)


def append_lines(handle: int, data: bytes, sync: bool) -> None:
    """They begin on a line of their own, even if a crash cut the last one off."""
    size = os.fstat(handle).st_size
    if size and os.pread(handle, 1, size - 1) != b"\n":
        data = b"\n" + data
    while data:
        data = data[os.write(handle, data) :]
    if sync:
        os.fsync(handle)


def append_line(path: Path, line: bytes, sync: bool = False) -> None:
    handle = open_to_append(path)
    try:
        append_lines(handle, line + b"\n", sync)
    finally:
        os.close(handle)
