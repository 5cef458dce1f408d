"""The errors that a storage back end raises."""

from fieldterm.errors import FieldtermError

DISK_FULL = "The disk is full, so nothing new can be saved. You can still read what was stored."


class StoreError(Exception):
    """The database failed.

    This is not a `FieldtermError`, so that code which reports a refusal and carries on does not
    hide it. It becomes one, in words for the user, when it leaves an `Archive`'s `with` block.
    """


class WriteError(StoreError):
    """The database could not be written, most often because the disk is full."""


class ConflictError(StoreError):
    """Another process changed a chat after a change to it was prepared."""


class UnreachableError(StoreError):
    """The database's server is down, refused the connection, or did not answer in time."""


class AccessError(StoreError):
    """The database's server does not let this member do that."""


class SchemaError(StoreError):
    """The database has no archive, or one of another version."""


class CorruptionError(StoreError):
    """The database is corrupt."""


class DamagedArchiveError(CorruptionError, FieldtermError):
    """The database, or something stored in it, is corrupt, and the message is for the user."""


def is_damage(error: BaseException) -> bool:
    """Whether the error must reach the `Archive`, so that it sets the database aside."""
    return isinstance(error, CorruptionError)
