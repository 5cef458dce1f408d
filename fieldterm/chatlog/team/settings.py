"""Which team this person joined, and what they chose to share with it.

These are kept in a plain file beside the database, so that no rebuild can lose them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.errors import FieldtermError
from fieldterm.files import read_text, write_atomically
from fieldterm.folders import make_private
from fieldterm.locks import file_lock

VERSION = 1
NO_TEAM = "You have not joined a team. `fieldterm team init URL` makes or joins one."
_FILE_NAME = "team.json"


class TeamSettings(Struct, forbid_unknown_fields=True):
    """An unknown key is refused, since a misspelt `kept_back` would let its chats go."""

    version: int = VERSION
    url: str = ""
    """The server, with no password. It is empty until a team is joined."""
    projects: dict[str, str] = {}
    """The team's name for each project that is pushed, by its name here."""
    kept_back: set[str] = set()
    """The ids of the chats that are never pushed. Nor are their sub-agents."""
    automatic: bool = False
    """Whether the app pushes what is new while it is open."""
    images: bool = False
    """Whether images are pushed, although they cannot be redacted."""


class _Versioned(Struct):
    version: int = VERSION


def read_team_settings(archive_folder: Path) -> TeamSettings:
    path = archive_folder / _FILE_NAME
    if not path.exists():
        return TeamSettings()
    try:
        text = read_text(path)
        if msgspec.json.decode(text, type=_Versioned).version > VERSION:
            raise FieldtermError("it was written by a newer fieldterm")
        return msgspec.json.decode(text, type=TeamSettings)
    except (FieldtermError, OSError, msgspec.DecodeError) as error:
        raise FieldtermError(f"{path} cannot be read: {error}") from error


def joined_team(archive_folder: Path) -> TeamSettings:
    """The settings, or an error if no team was joined."""
    settings = read_team_settings(archive_folder)
    if not settings.url:
        raise FieldtermError(NO_TEAM)
    return settings


@contextmanager
def changing_team_settings(archive_folder: Path) -> Iterator[TeamSettings]:
    """Yield the settings, and save them when the block ends. Other writers wait meanwhile."""
    path = make_private(archive_folder) / _FILE_NAME
    with file_lock(path.with_suffix(".lock")):
        settings = read_team_settings(archive_folder)
        yield settings
        data = msgspec.json.format(msgspec.json.encode(settings, order="deterministic"))
        write_atomically(path, data + b"\n")
