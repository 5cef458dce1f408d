"""Reading only the chats that changed in a database that holds many."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from msgspec import Struct

from fieldterm.chatlog.sources.reader import CannotResumeError, Part, Reading
from fieldterm.chatlog.sources.shared.foreign_database import SQLITE_MAGIC
from fieldterm.chatlog.sources.shared.saved_state import load_state, save_state

READ_WHOLE_BELOW_BYTES = 4 << 20


class _ChatState(Struct, array_like=True):
    """What a pass remembers of one chat."""

    fingerprint: str
    has_nodes: bool = False
    skipped: list[str] = []
    unknown: dict[str, int] = {}


def read_changed_chats(
    reading: Reading,
    fingerprints: Mapping[str, str],
    read_chat: Callable[[str, Reading], Iterator[Part]],
) -> Iterator[Part]:
    """Call `read_chat` with each key whose fingerprint is not the one that the last pass saw."""
    previous = load_state(reading, dict[str, _ChatState]) or {}
    # Only a pass from the start tells the archive that a chat is gone.
    if any(state.has_nodes and key not in fingerprints for key, state in previous.items()):
        raise CannotResumeError
    size = reading.path.stat().st_size
    reading.skipped.clear()  # Each chat's share of these is in its state.
    reading.unknown.clear()
    states = {}
    for number, (key, fingerprint) in enumerate(fingerprints.items()):
        state = previous.get(key)
        if state is None or state.fingerprint != fingerprint:
            state = _ChatState(fingerprint)
            unknown: Counter[str] = Counter()
            for part in read_chat(key, replace(reading, skipped=state.skipped, unknown=unknown)):
                state.has_nodes = True
                yield part
            state.unknown = dict(unknown)
            reading.report_bytes(size * number // len(fingerprints))
        states[key] = state
        reading.skipped += state.skipped
        reading.unknown.update(state.unknown)
    # The bytes before this offset never change, so the next pass is always given the state.
    reading.offset = len(SQLITE_MAGIC) if size >= READ_WHOLE_BELOW_BYTES else 0
    save_state(reading, states)
