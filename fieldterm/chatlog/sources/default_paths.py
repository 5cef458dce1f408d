"""The paths in which chats are looked for when the user names none."""

import os
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec

from fieldterm.chatlog.sources.places import Place
from fieldterm.chatlog.sources.registry import READERS_FOLDER, readers
from fieldterm.folders import cache_folder


def usual_places() -> list[Path]:
    """Return the path of each reader's places on this machine, whether or not it exists.

    A place with `/*/` in it gives each path that matches.
    """
    paths: list[Path] = []
    for place in declared_places():
        override = os.environ.get(place.variable)
        folders = (override,) if override else place.defaults
        for folder in folders:
            paths += _matches(os.path.expanduser(folder), place.below)
    return paths


def _matches(folder: str, below: str) -> list[Path]:
    before, wildcard, after = below.partition("/*/")
    if not wildcard:
        return [Path(folder, below)]
    parent = os.path.join(folder, before)
    try:
        candidates = [f"{parent}/{name}/{after}" for name in sorted(os.listdir(parent))]
    except OSError:
        return []
    return [Path(path) for path in candidates if os.path.exists(path)]


def declared_places() -> list[Place]:
    """Return the places of all readers.

    They are cached in a file, because every search needs them and the readers are slow to import.
    """
    return _cached_places(cache_folder() / "places.json")


@lru_cache(maxsize=1)  # Each of the agent's file tools asks, and a process keeps its readers.
def _cached_places(cache_path: Path) -> list[Place]:
    key = _cache_key()
    with suppress(OSError, ValueError, msgspec.DecodeError):
        cached = cache_path.read_bytes()
        cached_key, places = msgspec.json.decode(cached, type=tuple[int, list[Place]])
        if cached_key == key:
            return places

    from fieldterm.files import write_atomically  # Late, to keep a search quick to start.

    places = [place for reader in readers() for place in reader.places]
    with suppress(OSError):
        write_atomically(cache_path, msgspec.json.encode((key, places)))
    return places


def _cache_key() -> int:
    """Return a number that changes when a reader does, or a package is installed or removed."""
    modules = [entry.path for entry in os.scandir(READERS_FOLDER) if not entry.name.startswith("_")]
    total = 0
    for path in (*modules, *sys.path[1:]):
        with suppress(OSError):
            total += os.stat(path).st_mtime_ns // 1_000_000
    return total
