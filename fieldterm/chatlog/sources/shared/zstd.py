"""Decompressing a Zstandard file as it is read, up to any damage."""

from collections.abc import Callable, Iterator
from typing import IO

from fieldterm.chatlog.sources.shared.chunk_stream import ChunkStream

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# A block of 4 bytes can stand for 128 KB, so this much decompresses to 32 MB at most.
_READ_BYTES = 1 << 10


def open_zstd(file: IO[bytes], report: Callable[[str], None]) -> ChunkStream:
    """Return a stream of the decompressed data, and `report` any damage that ends it.

    The library's own stream is not used, because it ends silently when the file is cut short.
    """
    return ChunkStream(_decompress(file, report))


def _decompress(file: IO[bytes], report: Callable[[str], None]) -> Iterator[bytes]:
    import zstandard

    decompressor = zstandard.ZstdDecompressor()
    frame = None
    left_over = b""
    while compressed := left_over or file.read(_READ_BYTES):
        frame = frame or decompressor.decompressobj()
        try:
            chunk = frame.decompress(compressed)
        except zstandard.ZstdError as error:
            report(f"the compressed data is damaged ({error})")
            return
        left_over = b""
        if frame.eof:
            left_over = frame.unused_data
            frame = None
        if chunk:
            yield chunk
    if frame:
        report("the compressed data is cut short")
