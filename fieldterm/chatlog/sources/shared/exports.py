"""Streaming the conversations of a data export, which may be split into parts."""

import re
from collections.abc import Iterator
from typing import Any

from fieldterm.chatlog.sources.reader import Reading, SourceError
from fieldterm.chatlog.sources.shared.encoding import open_as_utf8
from fieldterm.chatlog.sources.shared.input_files import (
    READ_ERRORS,
    InputFile,
    ReportProblem,
    describe_read_error,
)
from fieldterm.chatlog.sources.shared.json_stream import stream_objects


def conversations_in(
    parts: list[InputFile], key: str, reading: Reading
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the objects that have `key` from each part in turn, each with a label for messages."""
    # Progress is measured in bytes of the file on disk, which may be a zip of the parts.
    scale = reading.path.stat().st_size / max(1, sum(part.size for part in parts))
    bytes_done = 0
    for part in parts:
        for label, conversation, position in _read_part(part, key, reading.skipped.append):
            reading.report_bytes(int((bytes_done + position) * scale))
            yield label, conversation
        bytes_done += part.size


def _read_part(
    part: InputFile, key: str, report: ReportProblem
) -> Iterator[tuple[str, dict[str, Any], int]]:
    """Yield each conversation's label, the conversation, and how much of the part has been read."""
    prefix = f"{part.name}: " if part.zip_entry else ""
    try:
        with part.open() as file:
            stream = open_as_utf8(file)
            for label, conversation in stream_objects(
                stream, key, lambda problem: report(prefix + problem)
            ):
                yield prefix + label, conversation, file.tell()
    except READ_ERRORS as error:
        if part.zip_entry is None:
            raise SourceError(describe_read_error(error)) from error
        report(prefix + describe_read_error(error))


def in_numeric_order(files: list[InputFile]) -> list[InputFile]:
    """Sort files by name, with `part-2` before `part-10`."""

    def padded(file: InputFile) -> str:
        return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), file.name)

    return sorted(files, key=padded)
