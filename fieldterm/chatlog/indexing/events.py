"""What the watching process tells the app."""

from msgspec import Struct

from fieldterm.chatlog.indexing.run import Progress


class IndexEvent(Struct, omit_defaults=True):
    progress: Progress | None = None
    changed: bool = False
    """The archive may hold something new."""
    idle: bool = False
    """Everything is stored and searchable."""
    skipped: int | None = None
    warning: str = ""
    error: str = ""
    """Why the watcher has stopped."""
    damaged: bool = False
