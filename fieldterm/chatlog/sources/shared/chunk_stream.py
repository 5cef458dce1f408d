"""Reading an iterator of byte strings as if it were a file."""

import io
from collections.abc import Iterator
from typing import Any


class ChunkStream(io.RawIOBase):
    """A read-only stream of the chunks, which must not be empty. It cannot seek."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            self._unread = memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._unread))
        buffer[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        return size
