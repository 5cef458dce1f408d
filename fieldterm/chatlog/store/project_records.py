"""The plain structs that are written to a `ProjectStore` and read from it."""

from msgspec import Struct

from fieldterm.chatlog.store.work_records import Evidence


class Placement(Struct, frozen=True):
    """The project that a folder belongs to."""

    project: str
    root: str
    """The top folder of the checkout that holds the folder, as far as that is known."""
    names: tuple[str, ...]
    """Every name that the folder's project has had, including its present one."""


class WorkingFolder(Struct, kw_only=True):
    """A folder in which chats worked. Chats that had none share one for each project name."""

    key: str
    host: str
    """The machine that its chats were pulled from, or "" for this one."""
    path: str
    name: str
    """The name that it gives to a project of its own."""
    created: float
    """When its first chat began."""
    evidence: set[Evidence] = set()
