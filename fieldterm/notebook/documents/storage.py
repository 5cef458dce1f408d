"""Reads and writes a document's manifest, box files and history. See docs/formats.md."""

import os
import re
from collections.abc import Container
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from fieldterm.blobs import digest_of
from fieldterm.errors import FieldtermError
from fieldterm.files import append_line, read_text, write_atomically
from fieldterm.notebook.documents.graph import find_box_on_cycle

VERSION = 1
MANIFEST = "fieldterm.json"
_SUBFOLDERS = ("boxes", "blobs", "outputs", "conflicts", "chats", "states", "studies")
_MAX_FILE_STEM_CHARS = 48
# These values become parts of paths, and a document may come from anyone.
_Id = Annotated[str, Meta(pattern=r"\A[\w-]{1,64}\Z")]
_FileName = Annotated[str, Meta(pattern=r"\A[^/\x00.][^/\x00]*\.py\Z")]
_Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]*\Z")]

FileStamp = tuple[int, int, int]
"""A file's size, mtime and ctime, at least one of which changes when it is written."""


class BoxRecord(Struct, frozen=True):
    """A box as the manifest and the history store it."""

    id: _Id
    name: str
    file: _FileName
    parents: tuple[str, ...] = ()
    revision: int = 1
    digest: _Digest = ""
    """The name of the blob that holds its last known code."""


class Manifest(Struct):
    version: int = VERSION
    python: str = ""
    boxes: list[BoxRecord] = []
    cwd: Annotated[str, Meta(pattern=r"\A[^\x00]*\Z")] = ""
    """The folder in which boxes run, absolute or relative to the document. Empty for its own."""


class HistoryLine(Struct):
    """One edit. In `before` and `after`, None means that the box did not exist."""

    number: int
    time: float
    who: str
    what: str
    before: dict[str, BoxRecord | None]
    after: dict[str, BoxRecord | None]
    undoes: int = 0
    """For an undo or a redo, the number of the edit that it reverses."""
    version: int = VERSION


class _VersionOnly(Struct):
    version: int = VERSION


def file_name_for(name: str, taken: Container[str]) -> str:
    """Return an unused file name for a box. `taken` is lower-case, as a disk may ignore case."""
    stem = re.sub(r"\W+", "_", name.lower()).strip("_")[:_MAX_FILE_STEM_CHARS] or "box"
    file = f"{stem}.py"
    number = 1
    while file in taken:
        number += 1
        file = f"{stem}_{number}.py"
    return file


class DocumentFiles:
    """The files in one document's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.boxes = folder / "boxes"
        self.manifest = folder / MANIFEST
        self._history = folder / "history.jsonl"

    def read_manifest(self) -> Manifest:
        """Return the manifest, or an empty one if there is none. Raise if it is not valid."""
        for name in (*_SUBFOLDERS, self._history.name):
            if (self.folder / name).is_symlink():  # Opening the document would write through it.
                raise FieldtermError(f"{self.folder / name} is a link, not part of the document")
        if not self.manifest.exists():
            return Manifest()
        text = read_text(self.manifest)
        try:
            version = msgspec.json.decode(text, type=_VersionOnly).version
            if version > VERSION:
                raise FieldtermError(
                    f"{self.folder} was written by a newer fieldterm (document format {version};"
                    f" this one reads up to {VERSION}). It was not changed."
                )
            manifest = msgspec.json.decode(text, type=Manifest)
        except (msgspec.DecodeError, RecursionError) as error:
            raise FieldtermError(f"{self.manifest} cannot be read: {error}") from None
        self._validate_boxes(manifest.boxes)
        return manifest

    def _validate_boxes(self, boxes: list[BoxRecord]) -> None:
        by_id = {box.id: box for box in boxes}
        if len({box.file for box in by_id.values()}) < len(boxes):
            raise FieldtermError(f"{self.manifest}: two boxes have the same id or the same file")
        for box in boxes:
            if unknown := [parent for parent in box.parents if parent not in by_id]:
                raise FieldtermError(f"{self.manifest}: '{box.name}' has no parent {min(unknown)}")
        if on_cycle := find_box_on_cycle(by_id):
            raise FieldtermError(f"{self.manifest}: '{by_id[on_cycle].name}' is its own ancestor")

    def write_manifest(self, manifest: Manifest) -> None:
        write_atomically(self.manifest, msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")

    def working_folder(self, cwd: str) -> Path:
        """Return the folder that a manifest's `cwd` names."""
        return Path(os.path.normpath(self.folder / os.path.expanduser(cwd)))

    def read_history(self) -> list[HistoryLine]:
        if not self._history.exists():
            return []
        lines = []
        for line in self._history.read_bytes().split(b"\n"):
            try:
                lines.append(msgspec.json.decode(line, type=HistoryLine))
            except (ValueError, msgspec.DecodeError):
                continue  # A crash cut this line off, so its edit was never acknowledged.
        return lines

    def append_history(self, line: HistoryLine) -> None:
        append_line(self._history, msgspec.json.encode(line), sync=True)

    def blob_path(self, name: str) -> Path:
        return self.folder / "blobs" / name

    def box_files(self) -> dict[str, FileStamp]:
        """Return the stamp of each box file in `boxes/`, by its name."""
        if not self.boxes.is_dir():
            return {}
        stamps = {}
        for entry in os.scandir(self.boxes):
            try:
                if _is_box_file(entry):
                    status = entry.stat()
                    stamps[entry.name] = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            except FileNotFoundError:
                continue
        return stamps

    def save_conflicting_code(self, box: BoxRecord, code: str) -> Path:
        """Keep the code of an edit that was refused, and return where it is."""
        data = code.encode()
        stem = box.file.removesuffix(".py")
        path = self.folder / "conflicts" / f"{stem}.{digest_of(data)[:8]}.py"
        write_atomically(path, data)
        return path


def _is_box_file(entry: os.DirEntry[str]) -> bool:
    """An editor's temporary file is not a box. Nor is a link, which could lead elsewhere."""
    name = entry.name
    has_box_name = name.endswith(".py") and name.isprintable() and not name.startswith((".", "#"))
    return has_box_name and entry.is_file(follow_symlinks=False)
