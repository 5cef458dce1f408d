"""A document's `notes/` folder: a file for each note, and pictures that are named by their hash."""

import re
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

from fieldterm.engine.protocol.notes import Note
from fieldterm.errors import FieldtermError, NotFoundError, describe
from fieldterm.files import write_atomically
from fieldterm.studies.storage import read_stored, write_stored

_NOTE_FILE = re.compile(r"[1-9][0-9]{0,8}\.json")


class _NoteFile(Struct):
    note: Note


class NoteStore:
    def __init__(self, document: Path) -> None:
        self._folder = document / "notes"

    def read(self, number: int) -> Note:
        if number not in self._numbers():
            raise NotFoundError(f"There is no note {number}.")
        return self._read_file(number)

    def read_all(self) -> tuple[list[Note], list[str]]:
        """Return the notes, and a warning for each that cannot be read."""
        notes = []
        warnings = []
        for number in self._numbers():
            try:
                notes.append(self._read_file(number))
            except (FieldtermError, OSError) as error:
                warnings.append(describe(error))
        return notes, warnings

    def next_number(self) -> int:
        return max(self._numbers(), default=0) + 1

    def write(self, note: Note) -> None:
        write_stored(self._path(f"{note.id}.json"), _NoteFile(note))

    def write_picture(self, png: bytes) -> None:
        write_atomically(self._path(f"{picture_hash(png)}.png"), png)

    def read_picture(self, expected_hash: str) -> bytes:
        path = self._path(f"{expected_hash}.png")
        if not path.is_file():
            raise FieldtermError(f"The picture {expected_hash[:12]} is missing.")
        png = path.read_bytes()
        if picture_hash(png) != expected_hash:
            raise FieldtermError(
                f"The picture {expected_hash[:12]} has changed since the note was made, so it is"
                " not shown."
            )
        return png

    def _read_file(self, number: int) -> Note:
        note = read_stored(self._path(f"{number}.json"), _NoteFile).note
        note.id = number
        return note

    def _numbers(self) -> list[int]:
        files = self._path("").glob("*.json")
        return sorted(int(file.stem) for file in files if _NOTE_FILE.fullmatch(file.name))

    def _path(self, name: str) -> Path:
        path = self._folder / name
        for part in (self._folder, path):
            if part.is_symlink():
                raise FieldtermError(f"{part} is a link, not part of the document")
        return path


def picture_hash(png: bytes) -> str:
    return sha256(png).hexdigest()
