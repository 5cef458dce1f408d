"""Reads the columns that the database cannot check, where a teammate may have put anything."""

from contextlib import suppress

import msgspec
import zstandard

from fieldterm.chatlog.limits import MAX_COUNT, MAX_LINE_BYTES
from fieldterm.chatlog.store.chunks import MAX_TIME
from fieldterm.chatlog.store.counts import QUARTER_HOUR, Activity, UsageTotal
from fieldterm.chatlog.store.errors import DamagedArchiveError

MAX_UNPACKED_BYTES = 4 * MAX_LINE_BYTES


def strings(json_text: str | None) -> list[str]:
    """A JSON list of strings, or an empty list if the text is anything else."""
    try:
        return msgspec.json.decode(json_text or "[]", type=list[str])
    except msgspec.DecodeError:
        return []


def activity(packed: bytes | None) -> Activity:
    """A chat's activity, or none at all if statistics could not add it up."""
    try:
        found = msgspec.msgpack.decode(packed or b"", type=Activity)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return Activity()
    is_sound = (
        all(map(_is_quarter, found.requests))
        and all(map(_is_count, found.requests.values()))
        and all(map(_is_sound_usage, found.usage))
        and all(len(pair) == 2 and all(map(_is_count, pair)) for pair in found.tools.values())
    )
    return found if is_sound else Activity()


def packed(data: bytes) -> bytes:
    """Part of a chunk. Raises DamagedArchiveError if unpacking it would fill the memory."""
    with suppress(zstandard.ZstdError):  # Unpacking it will report that.
        if zstandard.frame_content_size(data) > MAX_UNPACKED_BYTES:
            raise DamagedArchiveError("stored text is too large to unpack")
    return data


def _is_quarter(quarter: int) -> bool:
    return 0 <= quarter * QUARTER_HOUR <= MAX_TIME


def _is_count(count: int) -> bool:
    return count >= 0


def _is_sound_usage(total: UsageTotal) -> bool:
    tokens = total.input, total.output, total.cache_read, total.cache_write, total.cache_write_1h
    return (
        _is_quarter(total.quarter)
        and all(map(_is_count, tokens))
        and 0 <= total.recorded_cost <= MAX_COUNT
    )
