"""What cannot be worked out again about projects: corrections, and the names that they had.

These are kept in a plain file beside the database, so that no rebuild can lose them. The file is
changed only within a transaction of the store, which keeps other writers out.
"""

from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.errors import FieldtermError
from fieldterm.files import read_text, write_atomically

VERSION = 1
_FILE_NAME = "projects.json"


class ProjectsFile(Struct):
    """Both tables are by a folder's key."""

    version: int = VERSION
    chosen: dict[str, str] = {}
    """The project that the user put a folder in."""
    names: dict[str, list[str]] = {}
    """The names, other than its own, that a folder's project has had."""


class _Versioned(Struct):
    version: int = VERSION


def read_projects_file(archive_folder: Path) -> ProjectsFile:
    path = archive_folder / _FILE_NAME
    if not path.exists():
        return ProjectsFile()
    try:
        text = read_text(path)
        if msgspec.json.decode(text, type=_Versioned).version > VERSION:
            raise FieldtermError("it was written by a newer fieldterm")
        return msgspec.json.decode(text, type=ProjectsFile)
    except (FieldtermError, OSError, msgspec.DecodeError) as error:
        raise FieldtermError(f"{path} cannot be read: {error}") from error


def write_projects_file(archive_folder: Path, file: ProjectsFile) -> None:
    data = msgspec.json.format(msgspec.json.encode(file, order="deterministic"))
    write_atomically(archive_folder / _FILE_NAME, data + b"\n")
