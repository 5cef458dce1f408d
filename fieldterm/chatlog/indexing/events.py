"""The messages with which the indexer tells a command or the app how it is getting on."""

from typing import Literal

from msgspec import Struct

_STAGE_LABELS = {
    "waiting": "Waiting for another indexer to finish",
    "salvaging": "Salvaging the damaged archive",
    "reading": "Reading chats",
    "rebuilding": "Rebuilding the search indexes",
    "deriving": "Working out edits, commits and costs",
    "tools": "Indexing tool output",
}


class Progress(Struct, frozen=True):
    """How far a stage has come: in bytes while reading, and otherwise in chats or chunks."""

    stage: Literal["waiting", "salvaging", "reading", "rebuilding", "deriving", "tools"]
    done: int = 0
    total: int = 0

    @property
    def label(self) -> str:
        return _STAGE_LABELS[self.stage]

    @property
    def percent(self) -> str:
        """Such as `40%`, or empty if the total is not known."""
        if not self.total:
            return ""
        return f"{min(100, 100 * self.done // self.total)}%"


class IndexEvent(Struct, omit_defaults=True):
    """A message from the watcher's process to the app."""

    progress: Progress | None = None
    changed: bool = False
    """The archive may hold something new."""
    idle: bool = False
    """Everything is stored and searchable."""
    skipped: int | None = None
    """How many items could not be read, if they have just been counted."""
    warning: str = ""
    error: str = ""
    """Why the watcher has stopped."""
    damaged: bool = False
    """The error is that the archive is damaged."""
