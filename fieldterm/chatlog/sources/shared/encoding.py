"""Giving readers UTF-8 bytes, whatever encoding a file was saved in.

A file that is already UTF-8 is not decoded. That is faster, keeps its byte offsets valid for
resuming, and leaves the bytes of a zip or a database as they are.
"""

import io
from typing import IO

from fieldterm.chatlog.sources.shared.chunk_stream import ChunkStream
from fieldterm.files import decode_bytes, decode_stream

_MAX_MARK_BYTES = 3
_CHUNK_BYTES = 1 << 16


def is_utf8(start: bytes) -> bool:
    """Whether a file that starts with these bytes is read as UTF-8."""
    _, encoding = decode_bytes(start[:_MAX_MARK_BYTES])
    return encoding == "utf-8"


def open_as_utf8(file: IO[bytes]) -> IO[bytes]:
    """Return a stream of a newly opened file's text, in UTF-8 and without a byte order mark.

    For a UTF-8 file this is the file itself. Any other is converted as it is read, and the stream
    cannot seek.
    """
    text, encoding = decode_bytes(file.read(_MAX_MARK_BYTES))
    if encoding == "utf-8":
        if text:  # Those bytes were text and not a mark, so they must be read again.
            file.seek(0)
        return file
    file.seek(0)
    texts, _ = decode_stream(iter(lambda: file.read(_CHUNK_BYTES), b""))
    return io.BufferedReader(ChunkStream(map(str.encode, texts)), _CHUNK_BYTES)


def as_utf8(data: bytes) -> bytes:
    """Return a file's contents, or their start, in UTF-8 and without a byte order mark."""
    return open_as_utf8(io.BytesIO(data)).read()
