"""Failures that a person can act on."""

import errno
import os

_FOLDER_ADVICE = (
    "fieldterm keeps its files there; FIELDTERM_HOME can name a folder that you can write"
)


class FieldtermError(Exception):
    """A failure or refusal whose message names the cause and is shown as it is."""


class NotFoundError(FieldtermError):
    """No chat, lens or block goes by that name."""


class AmbiguousNameError(FieldtermError):
    """Several things go by that name; the message lists them."""


def describe(error: BaseException) -> str:
    """A message of one line for a person, whatever was raised."""
    if isinstance(error, FieldtermError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        if _is_about_our_folders(error):
            return f"{message}. {_FOLDER_ADVICE}"
        return message
    return f"{type(error).__name__}: {error}"


def _is_about_our_folders(error: OSError) -> bool:
    """Whether we were refused access to one of fieldterm's own folders."""
    from pathlib import Path

    from fieldterm.folders import cache_folder, config_folder, data_folder

    if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
        return False
    if not isinstance(error.filename, str | os.PathLike):
        return False
    path = Path(error.filename)
    ours = (data_folder(), config_folder(), cache_folder())
    return any(folder.is_relative_to(path) or path.is_relative_to(folder) for folder in ours)
