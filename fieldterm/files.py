"""Reading text as people save it, and writing files so that a crash never leaves half of one."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import webencodings

from fieldterm.errors import FieldtermError
from fieldterm.folders import make_private


def decode_bytes(data: bytes, errors: str = "replace") -> tuple[str, str]:
    """The text without its byte order mark, and the name of its encoding: UTF-8 unless marked."""
    text, encoding = webencodings.decode(data, "utf-8", errors)
    return text, encoding.name


def decode_stream(pieces: Iterable[bytes]) -> tuple[Iterator[str], str]:
    """`decode_bytes` for a file that is too large to hold at once."""
    texts, encoding = webencodings.iter_decode(pieces, "utf-8")
    return texts, encoding.name


def decode_text(data: bytes, origin: object) -> str:
    """Text that a person wrote, with LF line ends. `origin` names it in an error."""
    try:
        text, _ = decode_bytes(data, "strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FieldtermError(f"{origin}: line {line} is not UTF-8; save it as UTF-8") from None
    return with_lf_line_ends(text)


def with_lf_line_ends(text: str) -> str:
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
    """Append lines, starting on a new line even if a crash cut the file's last one off."""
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
