"""The part of the file system that a person has opened to the agent."""

from msgspec import Struct


class Scope(Struct, frozen=True, omit_defaults=True):
    """A client sends this with each message, so no document can grant itself one."""

    root: str
    """The absolute path of the folder."""
    read: tuple[str, ...] = ("**",)
    """Globs of the paths that may be read, relative to the root. `**` crosses folders."""
    write: tuple[str, ...] = ()
    """Globs of the paths that may be written."""
    sandbox: str = ""
    """The sandbox profile that the person named. Empty leaves it to the settings."""
