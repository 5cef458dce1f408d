"""Our own copy of every chat, in SQLite. docs/archive.md describes what is stored."""

from sqlite3 import Error as StoreError

from fieldterm.chatlog.store.archive import Archive
from fieldterm.chatlog.store.database import DISK_FULL, is_damage

__all__ = ["DISK_FULL", "Archive", "StoreError", "is_damage"]
