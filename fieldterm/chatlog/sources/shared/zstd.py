"""Unpacking a Zstandard file as it is read, up to any damage."""

import io
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import zstandard

# A block of 4 bytes can stand for 128 KB, so this much unpacks to 32 MB at most.
_STEP_BYTES = 1 << 10


class Unpacked(io.RawIOBase):
    """The library's own stream ends without a word when the file is cut short."""

    def __init__(self, file: BinaryIO, report: Callable[[str], None]) -> None:
        self._pieces = _pieces(file, report)
        self._piece = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._piece:
            self._piece = memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(self._piece))
        buffer[:size], self._piece = self._piece[:size], self._piece[size:]
        return size


def _pieces(file: BinaryIO, report: Callable[[str], None]) -> Iterator[bytes]:
    library, frame, packed = zstandard.ZstdDecompressor(), None, b""
    while packed := packed or file.read(_STEP_BYTES):
        frame = frame or library.decompressobj()
        try:
            piece = frame.decompress(packed)
        except zstandard.ZstdError as error:
            report(f"the compressed data is damaged ({error})")
            return
        packed, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
        if piece:
            yield piece
    if frame:
        report("the compressed data is cut short")
