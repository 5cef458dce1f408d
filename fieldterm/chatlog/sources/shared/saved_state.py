"""The state that a reader keeps between passes over a growing file."""

from typing import TypeVar

import msgspec

from fieldterm.chatlog.sources.reader import CannotResumeError, Reading

State = TypeVar("State")

STATE_VERSION = 2
"""Raise this when a field of any saved state is renamed, or changes its meaning.

Fields are stored by name and have defaults, so an older state would load with some of them empty.
"""


def save_state(reading: Reading, state: object) -> None:
    reading.state = msgspec.msgpack.encode((STATE_VERSION, state))


def load_state(reading: Reading, state_type: type[State]) -> State | None:
    """Return the state that the last pass saved, or None if this pass starts at the beginning.

    Raises CannotResumeError if the state has another version, so that the file is read again.
    """
    if not reading.offset:
        return None
    try:
        version, state = msgspec.msgpack.decode(reading.state, type=tuple[int, msgspec.Raw])
        if version != STATE_VERSION:
            raise CannotResumeError
        return msgspec.msgpack.decode(state, type=state_type)
    except msgspec.DecodeError:
        raise CannotResumeError from None
