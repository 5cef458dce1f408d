"""Recognising each of the stores in which Cursor keeps chats."""

import re
from contextlib import suppress
from pathlib import Path

from fieldterm.chatlog.sources.reader import SourceError
from fieldterm.chatlog.sources.shared.foreign_database import has_tables, peek_into
from fieldterm.chatlog.sources.shared.json_keys import outer_keys

SOURCE = "cursor"
TRANSCRIPTS = "agent-transcripts"
COMPOSERS_KEY = "composer.composerData"
TABS_KEY = "workbench.panel.aichat.view.aichat.chatdata"
_TEXT_OPENING = re.compile(rb"\s*user:\s*\n")


def is_editor_database(path: Path, head: bytes) -> bool:
    if path.suffix == ".backup" and path.with_suffix("").exists():
        return False
    if has_tables(path, head, "cursorDiskKV"):
        return True
    # In 2024 it had only the table that every editor of the VS Code family has.
    with suppress(SourceError, OSError), peek_into(path) as db:
        query = "SELECT 1 FROM ItemTable WHERE key IN (?, ?)"
        return db.execute(query, (COMPOSERS_KEY, TABS_KEY)).fetchone() is not None
    return False


def is_store(path: Path, head: bytes) -> bool:
    if not has_tables(path, head, "meta", "blobs"):
        return False
    # Other programs have tables of these names, but not a header that is JSON written in hex.
    try:
        with peek_into(path) as db:
            query = "SELECT 1 FROM meta WHERE key = '0' AND CAST(value AS TEXT) LIKE '7b%'"
            return db.execute(query).fetchone() is not None
    except (SourceError, OSError):
        return path.name == "store.db"


def is_transcript(path: Path, head: bytes) -> bool:
    is_in_place = TRANSCRIPTS in path.parts[-4:]
    if not (is_in_place or b"<user_query>" in head):
        return False
    if path.suffix == ".txt" and _TEXT_OPENING.match(head):
        return True
    if not head.lstrip().startswith(b"{"):
        return False
    keys = outer_keys(head)
    if is_in_place:
        return {"role", "message"} <= keys or b'"turn_ended"' in head
    return {"role", "message.content"} <= keys and not keys & {"id", "uuid", "sessionId"}
