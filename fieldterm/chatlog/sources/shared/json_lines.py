"""Streaming a JSON Lines log that may be damaged, or still being written."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import BinaryIO, Generic, TypeVar

import msgspec

from fieldterm.chatlog.limits import MAX_LINE_BYTES
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.encoding import UTF16_MARKS, as_utf8
from fieldterm.chatlog.sources.shared.json_text import decode_values

Record = TypeVar("Record")
BATCH_BYTES = 4 << 20
BATCHES_A_PART = 4  # Each part but the last is a commit.
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_SALVAGE_TRIES = 200


class JsonLines(Generic[Record]):
    """Reads from `reading.offset` and moves it past each line that is complete."""

    def __init__(
        self, reading: Reading, decoder: msgspec.json.Decoder[Record], lines_read: int = 0
    ) -> None:
        self._reading = reading
        self._decoder = decoder
        self.lines_read = lines_read

    def batches(self) -> Iterator[list[Record]]:
        with self._reading.path.open("rb", buffering=1 << 16) as file:
            start = file.read(4)
            if start.startswith(UTF16_MARKS):
                text = io.BytesIO(as_utf8(start + file.read()))
                yield from self._batches(text, text.tell)
                self._reading.offset = 0  # Positions in the converted text are not the file's.
            elif start == ZSTD_MAGIC:
                from fieldterm.chatlog.sources.shared.zstd import Unpacked

                file.seek(0)
                unpacked = Unpacked(file, self._reading.skipped.append)
                yield from self._batches(io.BufferedReader(unpacked, 1 << 16), file.tell)
                self._reading.offset = 0
            else:
                file.seek(self._reading.offset or (3 if start[:3] == codecs.BOM_UTF8 else 0))
                yield from self._batches(file, file.tell)

    def _batches(self, file: BinaryIO, position: Callable[[], int]) -> Iterator[list[Record]]:
        batch: list[Record] = []
        decode, size, unfinished = self._decoder.decode, 0, 0
        while line := file.readline(MAX_LINE_BYTES):
            ended = line.endswith(b"\n")
            if not ended and len(line) == MAX_LINE_BYTES:
                self._skip_long_line(file)
                continue
            try:
                batch.append(decode(line))
            except (ValueError, msgspec.DecodeError, RecursionError):
                if not self._recover(line, ended, batch):
                    unfinished = len(line)
            if not ended:
                break  # Whatever arrives now belongs to this line, and to the next pass.
            self.lines_read += 1
            size += len(line)
            if size > BATCH_BYTES:
                self._reading.report_bytes(position())
                yield batch
                batch, size = [], 0
        self._reading.offset = position() - unfinished
        yield batch

    def _recover(self, line: bytes, ended: bool, batch: list[Record]) -> bool:
        """Take what can be had from a line. False if it is only half written so far."""
        values, problem = decode_values(line)
        if problem and ended:
            self._skip(problem)
            values += _record_joined_on(line) if not values else []
        for value in values:
            try:
                batch.append(self._decoder.decode(msgspec.json.encode(value)))
            except (ValueError, msgspec.DecodeError, RecursionError, OverflowError) as error:
                if ended or not problem:
                    self._skip(f"not a record of this format ({error})")
        return ended or not problem

    def _skip_long_line(self, file: BinaryIO) -> None:
        self._skip(f"longer than the limit of {MAX_LINE_BYTES >> 20} MB")
        while (rest := file.readline(1 << 20)) and not rest.endswith(b"\n"):
            pass
        self.lines_read += 1

    def _skip(self, reason: str) -> None:
        self._reading.skipped.append(f"line {self.lines_read + 1}: {reason}")


def _record_joined_on(line: bytes) -> list[object]:
    """A writer that was cut off mid-line leaves its next record on that same line."""
    view = memoryview(line)
    for opening in islice(re.finditer(rb'\{"', line), 1, _SALVAGE_TRIES):
        try:
            return [msgspec.json.decode(view[opening.start() :])]
        except (ValueError, msgspec.DecodeError):
            continue
        except RecursionError:
            break
    return []
