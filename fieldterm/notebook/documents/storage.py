"""A document's files: its manifest, boxes, history and blobs. See docs/formats.md."""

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
from fieldterm.notebook.documents.graph import box_on_a_cycle

VERSION = 1
MANIFEST = "fieldterm.json"
_FOLDERS = ("boxes", "blobs", "outputs", "conflicts", "chats", "states", "studies")
# These become parts of paths, and a document may come from anyone.
_Id = Annotated[str, Meta(pattern=r"\A[\w-]{1,64}\Z")]
_FileName = Annotated[str, Meta(pattern=r"\A[^/\x00.][^/\x00]*\.py\Z")]
_Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]*\Z")]


class BoxRecord(Struct, frozen=True):
    id: _Id
    name: str
    file: _FileName
    parents: tuple[str, ...] = ()
    revision: int = 1
    digest: _Digest = ""
    """Names the blob that holds the code as we last saw it."""


class Manifest(Struct):
    version: int = VERSION
    python: str = ""
    boxes: list[BoxRecord] = []


class HistoryLine(Struct):
    number: int
    time: float
    who: str
    what: str
    before: dict[str, BoxRecord | None]
    after: dict[str, BoxRecord | None]
    undoes: int = 0
    version: int = VERSION


class _Versioned(Struct):
    version: int = VERSION


def file_name_for(name: str, taken: Container[str]) -> str:
    """`taken` holds lower-case names, since some file systems ignore case."""
    stem = re.sub(r"\W+", "_", name.lower()).strip("_")[:48] or "box"
    file, number = f"{stem}.py", 1
    while file in taken:
        file = f"{stem}_{(number := number + 1)}.py"
    return file


class DocumentFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.boxes = folder / "boxes"
        self.manifest = folder / MANIFEST
        self._history = folder / "history.jsonl"

    def read_manifest(self) -> Manifest:
        for name in (*_FOLDERS, self._history.name):
            if (self.folder / name).is_symlink():  # Opening the document would write through it.
                raise FieldtermError(f"{self.folder / name} is a link, not part of the document")
        if not self.manifest.exists():
            return Manifest()
        text = read_text(self.manifest)
        try:
            if (version := msgspec.json.decode(text, type=_Versioned).version) > VERSION:
                raise FieldtermError(
                    f"{self.folder} was written by a newer fieldterm (document format {version};"
                    f" this one reads up to {VERSION}). It was not changed."
                )
            manifest = msgspec.json.decode(text, type=Manifest)
        except (msgspec.DecodeError, RecursionError) as error:
            raise FieldtermError(f"{self.manifest} cannot be read: {error}") from None
        boxes = {box.id: box for box in manifest.boxes}
        if len({box.file for box in boxes.values()}) < len(manifest.boxes):
            raise FieldtermError(f"{self.manifest}: two boxes have the same id or the same file")
        for box in manifest.boxes:
            if unknown := [parent for parent in box.parents if parent not in boxes]:
                raise FieldtermError(f"{self.manifest}: '{box.name}' has no parent {min(unknown)}")
        if looped := box_on_a_cycle(boxes):
            raise FieldtermError(f"{self.manifest}: '{boxes[looped].name}' is its own ancestor")
        return manifest

    def write_manifest(self, manifest: Manifest) -> None:
        write_atomically(self.manifest, msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")

    def read_history(self) -> list[HistoryLine]:
        """A line that a crash cut off belongs to an edit that was never acknowledged."""
        lines = []
        for line in self._history.read_bytes().split(b"\n") if self._history.exists() else ():
            try:
                lines.append(msgspec.json.decode(line, type=HistoryLine))
            except (ValueError, msgspec.DecodeError):
                continue
        return lines

    def append_history(self, line: HistoryLine) -> None:
        append_line(self._history, msgspec.json.encode(line), sync=True)

    def blob_path(self, name: str) -> Path:
        return self.folder / "blobs" / name

    def box_files(self) -> dict[str, tuple[int, int, int]]:
        """Each box file, with what changes when it is written. A link is no box: it could lead
        out of the document.
        """
        found = {}
        for entry in os.scandir(self.boxes) if self.boxes.is_dir() else ():
            name = entry.name
            try:
                plain = entry.is_file(follow_symlinks=False) and name.isprintable()
                if plain and name.endswith(".py") and not name.startswith((".", "#")):
                    status = entry.stat()
                    found[name] = status.st_size, status.st_mtime_ns, status.st_ctime_ns
            except FileNotFoundError:
                continue
        return found

    def keep_conflicting(self, box: BoxRecord, code: str) -> Path:
        data = code.encode()
        path = (
            self.folder / "conflicts" / f"{box.file.removesuffix('.py')}.{digest_of(data)[:8]}.py"
        )
        write_atomically(path, data)
        return path
