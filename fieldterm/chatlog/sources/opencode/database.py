"""One pass over the database. Of a large one, only the sessions that changed are read."""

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


class _Seen(Struct, array_like=True):
    """What a pass remembers of one session."""

    stamp: str
    last_message: str = ""
    skipped: list[str] = []
    unknown: dict[str, int] = {}


def read_database(reading: Reading) -> Iterator[Part]:
    earlier, size = load_state(reading, dict[str, _Seen]) or {}, reading.path.stat().st_size
    reading.skipped.clear()  # Each session's share is in the state.
    reading.unknown.clear()
    seen: dict[str, _Seen] = {}
    damage: list[str] = []
    with open_read_only(reading) as db:
        tables = Tables(db, damage.append)
        sessions = tables.sessions()
        # Only a whole pass tells the archive that something is gone.
        if earlier.keys() - sessions.keys():
            raise CannotResumeError
        for number, (session_id, session) in enumerate(sessions.items()):
            stamp, was = short_id(tables.stamp(session)), earlier.get(session_id)
            if was is None or was.stamp != stamp:
                if was and was.last_message and not tables.has_message(session, was.last_message):
                    raise CannotResumeError
                was, own = _Seen(stamp), replace(reading, unknown=Counter())
                yield from chat_of(session, _noting_last(tables, session, was), own)
                was.skipped, was.unknown = damage.copy(), dict(own.unknown)
                damage.clear()
            seen[session_id] = was
            reading.skipped += was.skipped
            reading.unknown.update(was.unknown)
            reading.report_bytes(size * number // len(sessions))
    # These first bytes never change, so the next pass is always handed the state.
    reading.offset = len(SQLITE_MAGIC) if size >= READ_WHOLE_BELOW_BYTES else 0
    save_state(reading, seen)


def _noting_last(tables: Tables, session: Json, seen: _Seen) -> Iterator[Message]:
    for message in tables.messages(session):
        seen.last_message = message.id
        yield message
