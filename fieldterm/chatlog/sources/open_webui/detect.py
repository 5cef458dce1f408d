"""Recognising Open WebUI's exports and its database."""

import re
from pathlib import Path

from fieldterm.chatlog.sources.reader import SourceError
from fieldterm.chatlog.sources.shared.foreign_database import peek_into
from fieldterm.chatlog.sources.shared.json_keys import outer_keys

SOURCE = "open-webui"
_COLUMNS = {"id", "user_id", "title", "chat", "created_at", "updated_at"}
_HINT = re.compile(rb'"(?:history|chat)"\s*:\s*\{')
_TREE_KEY = re.compile(rb'"(?:currentId|parentId|childrenIds)"\s*:')


def export_key(head: bytes) -> str:
    """Return the key that each of an export's objects has, or "" if this is no export."""
    if not _HINT.search(head):
        return ""
    keys = outer_keys(head)
    has_tree = _TREE_KEY.search(head) is not None
    if keys & {"chat.history", "chat.messages"} and (has_tree or {"user_id", "title"} <= keys):
        return "chat"
    return "history" if has_tree and keys & {"history.messages", "history.currentId"} else ""


def is_database(path: Path) -> bool:
    try:
        with peek_into(path) as db:
            return {row[1] for row in db.execute("PRAGMA table_info(chat)")} >= _COLUMNS
    except (SourceError, OSError):
        # A damaged or locked one should still reach its reader, which says what is wrong.
        return path.name == "webui.db"
