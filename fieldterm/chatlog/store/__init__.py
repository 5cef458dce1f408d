"""Our own copy of every chat. docs/archive.md describes what is stored.

Callers open and hold an `Archive`. It keeps its data in a `Store` (see `interface`), which
`sqlite` implements, and `postgres` for a team. The other modules work on any back end.
"""

from fieldterm.chatlog.store.archive import Archive
from fieldterm.chatlog.store.errors import DISK_FULL, StoreError, is_damage

__all__ = ["DISK_FULL", "Archive", "StoreError", "is_damage"]
