"""One pass over the database. In a large one, only the sessions that changed are read again."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from msgspec import Struct

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.sources.opencode.records import Json, Message
from fieldterm.chatlog.sources.opencode.session import chat_of
from fieldterm.chatlog.sources.opencode.tables import Tables
from fieldterm.chatlog.sources.reader import CannotResumeError, Part, Reading
from fieldterm.chatlog.sources.shared.foreign_database import SQLITE_MAGIC, open_read_only
from fieldterm.chatlog.sources.shared.saved_state import load_state, save_state

READ_WHOLE_BELOW_BYTES = 4 << 20


class _SessionState(Struct, array_like=True):
    """What a pass remembers of one session."""

    fingerprint: str
    last_message: str = ""
    skipped: list[str] = []
    unknown: dict[str, int] = {}


def read_database(reading: Reading) -> Iterator[Part]:
    previous_states = load_state(reading, dict[str, _SessionState]) or {}
    size = reading.path.stat().st_size
    reading.skipped.clear()  # Each session's share of these is in its state.
    reading.unknown.clear()
    states: dict[str, _SessionState] = {}
    problems: list[str] = []
    with open_read_only(reading) as db:
        tables = Tables(db, problems.append)
        sessions = tables.sessions()
        # Only a pass from the start tells the archive that a session or a message is gone.
        if previous_states.keys() - sessions.keys():
            raise CannotResumeError
        for number, (session_id, session) in enumerate(sessions.items()):
            fingerprint = short_id(tables.fingerprint(session))
            state = previous_states.get(session_id)
            if state is None or state.fingerprint != fingerprint:
                last_message = state.last_message if state else ""
                if last_message and not tables.has_message(session, last_message):
                    raise CannotResumeError
                state = _SessionState(fingerprint)
                session_reading = replace(reading, unknown=Counter())
                yield from chat_of(session, _messages(tables, session, state), session_reading)
                state.skipped = problems.copy()
                state.unknown = dict(session_reading.unknown)
                problems.clear()
            states[session_id] = state
            reading.skipped += state.skipped
            reading.unknown.update(state.unknown)
            reading.report_bytes(size * number // len(sessions))
    # The bytes before this offset never change, so the next pass is always given the state.
    reading.offset = len(SQLITE_MAGIC) if size >= READ_WHOLE_BELOW_BYTES else 0
    save_state(reading, states)


def _messages(tables: Tables, session: Json, state: _SessionState) -> Iterator[Message]:
    """Yield a session's messages, and record the last one in its state."""
    for message in tables.messages(session):
        state.last_message = message.id
        yield message
