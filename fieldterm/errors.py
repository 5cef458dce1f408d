"""Failures that a person can act on."""

import errno
import os

_ELSEWHERE = (
    ". fieldterm keeps its files there; FIELDTERM_HOME can name a folder that you can write"
)


class FieldtermError(Exception):
    """A failure or refusal whose message names the cause and is shown as it is."""


class NotFoundError(FieldtermError):
    """No chat, lens or block goes by that name."""


class AmbiguousNameError(FieldtermError):
    """Several things go by that name; the message lists them."""


def describe(error: BaseException) -> str:
    """One line for a person, whatever was raised."""
    if isinstance(error, FieldtermError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        words = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        return words + _ELSEWHERE * _keeps_us_from_our_folders(error)
    return f"{type(error).__name__}: {error}"


def _keeps_us_from_our_folders(error: OSError) -> bool:
    from pathlib import Path

    from fieldterm.folders import cache_folder, config_folder, data_folder

    if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS) or not isinstance(
        error.filename, str | os.PathLike
    ):
        return False
    ours, path = (data_folder(), config_folder(), cache_folder()), Path(error.filename)
    return any(folder.is_relative_to(path) or path.is_relative_to(folder) for folder in ours)
