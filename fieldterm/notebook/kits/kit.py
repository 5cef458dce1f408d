"""Reads and checks a kit's folder. A kit may come from anyone, so nothing in it is trusted."""

import os
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from fieldterm.errors import FieldtermError, NotFoundError
from fieldterm.files import decode_text
from fieldterm.notebook.documents.graph import find_box_on_cycle, parents_first
from fieldterm.notebook.model import MAX_CODE_CHARS

VERSION = 1
MANIFEST = "kit.toml"
SHIPPED_FOLDER = Path(__file__).parents[2] / "kits"
MAX_BOXES = 200
MAX_FILES = 1000
MAX_BYTES = 100_000_000

_Name = Annotated[str, Meta(min_length=1, max_length=80)]


class BoxEntry(Struct, forbid_unknown_fields=True, omit_defaults=True):
    name: _Name
    file: Annotated[str, Meta(pattern=r"\A[^/\x00]+\.py\Z")]
    """A file in the kit's `boxes/`."""
    parents: list[_Name] = []


class KitManifest(Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    version: Annotated[int, Meta(ge=1)]
    title: Annotated[str, Meta(max_length=80)] = ""
    description: Annotated[str, Meta(max_length=400)] = ""
    from_archive: bool = False
    """Whether its boxes or guides may quote somebody's archive."""
    boxes: Annotated[list[BoxEntry], Meta(min_length=1, max_length=MAX_BOXES)]


@dataclass(frozen=True)
class KitBox:
    name: str
    code: str
    parents: list[str]


@dataclass(frozen=True)
class Kit:
    name: str
    source: str
    """What `read_kit` takes to find it again: a shipped name, or an absolute path."""
    manifest: KitManifest
    boxes: list[KitBox]
    """Parents come first."""
    files: dict[str, bytes]
    """Its guides and assets, by their paths, which are the same in a kit and in a document."""


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED_FOLDER.glob(f"*/{MANIFEST}"))


def shipped_kits() -> dict[str, KitManifest]:
    return {name: _read_manifest(_Reader(SHIPPED_FOLDER / name)) for name in shipped_names()}


def kit_source(given: str, start: Path) -> str:
    """Return a shipped kit's name, or else the absolute path of a folder.

    A shipped name wins, so that a checkout cannot pass a folder of its own off as ours.
    """
    if given in shipped_names():
        return given
    if not given or not given.isprintable():
        raise FieldtermError("A kit is named by a shipped name, or by its folder's path.")
    return os.path.realpath(start / os.path.expanduser(given))


def read_kit(source: str) -> Kit:
    """Read all of a kit, given what `kit_source` returned."""
    folder = SHIPPED_FOLDER / source if source in shipped_names() else Path(source)
    if not folder.is_dir():
        shipped = ", ".join(shipped_names())
        raise NotFoundError(f"{folder} is not a kit's folder. The shipped kits are {shipped}.")
    if not os.path.lexists(folder / MANIFEST):
        raise NotFoundError(f"{folder} is not a kit: it has no {MANIFEST}.")
    reader = _Reader(folder)
    manifest = _read_manifest(reader)
    boxes = []
    for entry in _checked_entries(manifest.boxes, folder / MANIFEST):
        code = reader.text(f"boxes/{entry.file}")
        if len(code) > MAX_CODE_CHARS:
            raise FieldtermError(
                f"{folder}: boxes/{entry.file} has more than {MAX_CODE_CHARS:,} characters."
            )
        boxes.append(KitBox(entry.name, code, list(dict.fromkeys(entry.parents))))
    files = {path: reader.data(path) for path in paths_below(folder, "files")}
    for path in paths_below(folder, "guides"):
        if path.endswith(".md") and path.count("/") == 1:
            files[path] = reader.text(path).encode()
    return Kit(folder.name, source, manifest, boxes, files)


def path_inside(folder: Path, relative: str) -> Path:
    """Return a path in a kit or a document. Raise if a link or a `..` could lead out of it."""
    path = folder
    for part in relative.split("/"):
        path = path / part
        if part in ("", ".", "..") or not part.isprintable():
            raise FieldtermError(f"{relative!r} is not a plain path inside {folder}.")
        if path.is_symlink():
            raise FieldtermError(f"{path} is a link. Kits do not follow links.")
    return path


def paths_below(folder: Path, relative: str) -> Iterator[str]:
    """Yield the files at or below a path, in order. Hidden ones, such as `.git`, are left out."""
    pending = [relative]
    while pending:
        current = pending.pop()
        path = path_inside(folder, current)
        if path.is_dir():
            names = [name for name in os.listdir(path) if not name.startswith((".", "__pycache__"))]
            pending += [f"{current}/{name}" for name in sorted(names, reverse=True)]
        elif path.exists():
            yield current


class _Reader:
    """Reads the files of one kit, up to the limits on their number and total size."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files_left = MAX_FILES
        self._bytes_left = MAX_BYTES

    def data(self, relative: str) -> bytes:
        path = path_inside(self.folder, relative)
        if not path.is_file():  # Reading a pipe would never end.
            problem = "is not a plain file" if path.exists() else "is missing"
            raise FieldtermError(f"{path} {problem}.")
        self._files_left -= 1
        self._bytes_left -= path.stat().st_size
        if self._files_left < 0 or self._bytes_left < 0:
            raise FieldtermError(
                f"{self.folder} is too large: a kit has at most {MAX_FILES:,} files and"
                f" {MAX_BYTES // 1_000_000} MB."
            )
        return path.read_bytes()

    def text(self, relative: str) -> str:
        return decode_text(self.data(relative), self.folder / relative)


def _read_manifest(reader: _Reader) -> KitManifest:
    path = reader.folder / MANIFEST
    try:
        fields = tomllib.loads(reader.text(MANIFEST))
        version = fields.get("version")
        if isinstance(version, int) and version > VERSION:
            raise FieldtermError(
                f"{path} was written by a newer fieldterm (kit format {version}; this one reads"
                f" up to {VERSION})."
            )
        return msgspec.convert(fields, KitManifest)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise FieldtermError(f"{path} cannot be read: {error}") from None


def _checked_entries(entries: list[BoxEntry], manifest: Path) -> list[BoxEntry]:
    """Check the boxes' names and connections, and put parents first."""
    by_name: dict[str, BoxEntry] = {}
    for entry in entries:
        if entry.name != entry.name.strip() or not entry.name.isprintable():
            raise FieldtermError(f"{manifest}: {entry.name!r} cannot be the name of a box.")
        if entry.name in by_name:
            raise FieldtermError(f"{manifest}: two boxes are named {entry.name!r}.")
        by_name[entry.name] = entry
    for entry in entries:
        if unknown := [parent for parent in entry.parents if parent not in by_name]:
            raise FieldtermError(f"{manifest}: {entry.name!r} has no parent {unknown[0]!r}.")
    if on_cycle := find_box_on_cycle(by_name):
        raise FieldtermError(f"{manifest}: {on_cycle!r} is its own ancestor.")
    return [by_name[name] for name in parents_first(by_name, by_name)]
