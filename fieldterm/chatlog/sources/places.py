"""Where programs keep their chats."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from fieldterm.folders import cache_folder


class Place(NamedTuple):
    variable: str
    """Of the environment. If it is set, it stands in for `defaults`."""
    below: str
    """The folder or file within it; empty for itself."""
    defaults: tuple[str, ...] = ()
    can_be_pulled: bool = True
    """It holds only logs, and no database, so it can be copied from another machine."""


def declared_places() -> list[Place]:
    """Kept in a file, since every search needs them and the readers are slow to import."""
    path, stamp = cache_folder() / "places.json", _stamp()
    with suppress(OSError, ValueError, msgspec.DecodeError):
        kept_for, places = msgspec.json.decode(path.read_bytes(), type=tuple[int, list[Place]])
        if kept_for == stamp:
            return places

    from fieldterm.chatlog.sources import readers
    from fieldterm.files import write_atomically

    places = [place for reader in readers() for place in reader.places]
    with suppress(OSError):
        write_atomically(path, msgspec.json.encode((stamp, places)))
    return places


def usual_places() -> list[Path]:
    """Whether or not they exist on this machine."""
    found = []
    for place in declared_places():
        tops = [moved] if (moved := os.environ.get(place.variable)) else place.defaults
        found += [Path(top, place.below).expanduser() for top in tops]
    return found


def _stamp() -> int:
    """Changes when a reader does, or when a package is installed or removed."""
    total = 0
    here = (entry.path for entry in os.scandir(os.path.dirname(__file__)) if entry.name[0] != "_")
    for path in (*here, *sys.path[1:]):
        with suppress(OSError):
            total += os.stat(path).st_mtime_ns // 1_000_000
    return total
