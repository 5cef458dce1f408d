"""Taking up what an earlier pass over a growing file left."""

from typing import TypeVar

import msgspec

from fieldterm.chatlog.sources.reader import CannotResumeError, Reading

State = TypeVar("State")


def saved_state(reading: Reading, kind: type[State]) -> State | None:
    """None if this pass starts at the beginning."""
    try:
        return msgspec.msgpack.decode(reading.state, type=kind) if reading.offset else None
    except msgspec.DecodeError:  # Another release left it.
        raise CannotResumeError from None
