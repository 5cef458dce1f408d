"""Streaming a JSON Lines log that may be damaged, or still being written."""

import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import IO, Generic, TypeVar

import msgspec

from fieldterm.chatlog.limits import MAX_LINE_BYTES
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.encoding import open_as_utf8
from fieldterm.chatlog.sources.shared.json_text import decode_values
from fieldterm.chatlog.sources.shared.zstd import ZSTD_MAGIC, open_zstd

Record = TypeVar("Record")
BATCH_BYTES = 4 << 20
BATCHES_PER_PART = 4
"""A reader yields a `Part` after this many batches, and the indexer then commits it."""
_BUFFER_BYTES = 1 << 16
_MAX_SALVAGE_TRIES = 200


class JsonLines(Generic[Record]):
    """Reads a log from `reading.offset`, and moves that offset past each complete line."""

    def __init__(
        self,
        reading: Reading,
        decoder: msgspec.json.Decoder[Record],
        lines_read: int = 0,
        record_start: bytes = b"",
    ) -> None:
        """Give `record_start` if raw newlines can split a record. It is how every record begins."""
        self._record_start = record_start
        self._reading = reading
        self._decoder = decoder
        self.lines_read = lines_read

    def batches(self) -> Iterator[list[Record]]:
        """Yield the records, a few megabytes at a time. The last batch may be empty."""
        reading = self._reading
        with reading.path.open("rb", buffering=_BUFFER_BYTES) as file:
            is_compressed = file.read(len(ZSTD_MAGIC)) == ZSTD_MAGIC
            file.seek(0)
            stream: IO[bytes]
            if is_compressed:
                stream = io.BufferedReader(open_zstd(file, reading.skipped.append), _BUFFER_BYTES)
            else:
                stream = open_as_utf8(file)
            # A position in decompressed or converted text is not a position in the file.
            can_resume = stream is file
            if can_resume and reading.offset:
                file.seek(reading.offset)
            yield from self._read_batches(stream, file.tell)
            if not can_resume:
                reading.offset = 0

    def _read_batches(self, file: IO[bytes], position: Callable[[], int]) -> Iterator[list[Record]]:
        batch: list[Record] = []
        decode = self._decoder.decode
        batch_bytes = unfinished_bytes = 0
        while line := file.readline(MAX_LINE_BYTES):
            is_complete = line.endswith(b"\n")
            if not is_complete and len(line) == MAX_LINE_BYTES:
                self._skip_long_line(file)
                continue
            try:
                batch.append(decode(line))
            except (ValueError, msgspec.DecodeError, RecursionError):
                if is_complete and self._record_start and line.startswith(self._record_start):
                    line = self._with_continuation(line, file)
                    is_complete = line.endswith(b"\n")
                if not self._recover(line, is_complete, batch):
                    unfinished_bytes = len(line)
            if not is_complete:
                break  # Whatever arrives now belongs to this line, and to the next pass.
            self.lines_read += 1
            batch_bytes += len(line)
            if batch_bytes > BATCH_BYTES:
                self._reading.report_bytes(position())
                yield batch
                batch, batch_bytes = [], 0
        self._reading.offset = position() - unfinished_bytes
        yield batch

    def _with_continuation(self, line: bytes, file: IO[bytes]) -> bytes:
        """Join a line to those after it, up to the start of the next record."""
        assert isinstance(file, io.BufferedReader)
        joined = bytearray(line)
        while len(joined) < MAX_LINE_BYTES and joined.endswith(b"\n"):
            ahead = file.peek()[: len(self._record_start)]
            if self._record_start.startswith(ahead):
                break
            joined += file.readline(MAX_LINE_BYTES)
            self.lines_read += 1
        return bytes(joined)

    def _recover(self, line: bytes, is_complete: bool, batch: list[Record]) -> bool:
        """Add what can be read of a bad line. Returns False if it is only half written so far."""
        values, problem = decode_values(line)
        if problem and is_complete:
            self._skip(problem)
            values = values or _salvage_last_record(line)
        for value in values:
            try:
                batch.append(self._decoder.decode(msgspec.json.encode(value)))
            except (ValueError, msgspec.DecodeError, RecursionError, OverflowError) as error:
                if is_complete or not problem:
                    self._skip(f"not a record of this format ({error})")
        return is_complete or not problem

    def _skip_long_line(self, file: IO[bytes]) -> None:
        self._skip(f"longer than the limit of {MAX_LINE_BYTES >> 20} MB")
        while (rest := file.readline(1 << 20)) and not rest.endswith(b"\n"):
            pass
        self.lines_read += 1

    def _skip(self, reason: str) -> None:
        self._reading.skipped.append(f"line {self.lines_read + 1}: {reason}")


def _salvage_last_record(line: bytes) -> list[object]:
    """Find a whole record at the end of a line, as a writer leaves after being cut off mid-line."""
    view = memoryview(line)
    for opening in islice(re.finditer(rb'\{"', line), 1, _MAX_SALVAGE_TRIES):
        try:
            return [msgspec.json.decode(view[opening.start() :])]
        except (ValueError, msgspec.DecodeError):
            continue
        except RecursionError:
            break
    return []
