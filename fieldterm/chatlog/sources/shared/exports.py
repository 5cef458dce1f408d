"""Streaming the conversations of a data export, which may be split into parts."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from fieldterm.chatlog.sources.reader import Reading, SourceError
from fieldterm.chatlog.sources.shared.input_files import UNREADABLE, Member, Report, cause_of
from fieldterm.chatlog.sources.shared.json_stream import records


def conversations_in(
    parts: list[Member], key: str, reading: Reading
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Those of each part in turn, with progress reported as a share of the file on disk."""
    scale = reading.path.stat().st_size / max(1, sum(part.size for part in parts))

    def progress(before: int) -> Callable[[int], None]:
        return lambda at: reading.report_bytes(int((before + at) * scale))

    done = 0
    for part in parts:
        yield from _conversations(part, key, reading.skipped.append, progress(done))
        done += part.size


def _conversations(
    part: Member, key: str, report: Report, report_bytes: Callable[[int], None]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Stream the objects that have `key`, each with its place in the export."""
    prefix = f"{part.name}: " if part.packed else ""
    try:
        with part.open() as stream:
            for place, record in records(stream, key, lambda damage: report(prefix + damage)):
                report_bytes(stream.tell())
                yield prefix + place, record
    except UNREADABLE as error:
        if part.packed is None:
            raise SourceError(cause_of(error)) from error
        report(prefix + cause_of(error))


def in_numeric_order(members: list[Member]) -> list[Member]:
    """`part-2` before `part-10`."""

    def padded(member: Member) -> str:
        return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), member.name)

    return sorted(members, key=padded)
