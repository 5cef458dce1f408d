"""Our own copy of every chat, in SQLite. docs/archive.md describes what is stored."""

from fieldterm.chatlog.store.archive import Archive

__all__ = ["Archive"]
