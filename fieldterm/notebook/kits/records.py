"""A document's `kits.json`, which records the kits that were installed, and what they held."""

from collections.abc import Container
from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.files import write_atomically
from fieldterm.notebook.kits.kit import path_inside
from fieldterm.versioned_json import read_versioned

VERSION = 1
FILE = "kits.json"


class InstalledBox(Struct):
    id: str
    digest: str
    """The digest of its code when it was installed."""


class InstalledKit(Struct):
    name: str
    source: str
    time: float
    boxes: dict[str, InstalledBox]
    """By their names in the kit."""
    files: dict[str, str]
    """The digest of each of the kit's guides and assets, by its path."""


class _Records(Struct):
    version: int = VERSION
    kits: list[InstalledKit] = []


def installed_kits(document: Path, box_ids: Container[str]) -> list[InstalledKit]:
    """Return the kits of which a box is left. The others stay on file, since a redo may follow."""
    return [kit for kit in _read(document) if any(box.id in box_ids for box in kit.boxes.values())]


def add_record(document: Path, kit: InstalledKit) -> None:
    records = _Records(kits=[*_read(document), kit])
    write_atomically(document / FILE, msgspec.json.format(msgspec.json.encode(records)) + b"\n")


def _read(document: Path) -> list[InstalledKit]:
    path = path_inside(document, FILE)
    if not path.is_file():
        return []
    return read_versioned(path, _Records, VERSION, "It lists the installed kits.").kits
