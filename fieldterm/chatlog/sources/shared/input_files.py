"""Reading a file within limits, whether it lies on disk or in a zip."""

import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from fieldterm.chatlog import limits
from fieldterm.chatlog.sources import HEAD_BYTES
from fieldterm.chatlog.sources.shared.coerce import without_surrogates
from fieldterm.chatlog.sources.shared.encoding import as_utf8
from fieldterm.chatlog.sources.shared.json_text import decode_values
from fieldterm.errors import describe

# What zipfile raises for damage, a password, or a compression that it lacks.
UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_FOLDER_DEPTH = 2
_MOST_FOLDER_FILES = 200_000

Report = Callable[[str], None]


@dataclass(frozen=True, slots=True)
class Member:
    """One file of an export."""

    name: str
    """Its path in the export, through any inner zips."""
    size: int
    file: Path | None
    """The file on disk that is it, or the zip that holds it; None within an inner zip."""
    packed: tuple[zipfile.ZipFile, zipfile.ZipInfo] | None = None

    @classmethod
    def of_file(cls, path: Path) -> "Member":
        return cls(without_surrogates(path.name), path.stat().st_size, path.absolute())

    @property
    def base_name(self) -> str:
        return self.name.replace("\\", "/").rpartition("/")[2]

    def open(self) -> IO[bytes]:
        if self.packed is None:
            return open(str(self.file), "rb")
        archive, entry = self.packed
        # zipfile never gives more than the stated size, so that figure can be trusted.
        allowed = max(limits.ZIP_EXPANSION_FROM, entry.compress_size * limits.MAX_ZIP_EXPANSION)
        if entry.file_size > allowed:
            raise ValueError(f"it unpacks to over {limits.MAX_ZIP_EXPANSION} times its size")
        return self._unpack(archive, entry)

    @staticmethod
    def _unpack(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
        if entry.flag_bits & 1:
            raise ValueError("it needs a password; unpack the zip first")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # zipfile unpacks the other kinds without a bound on memory.
            raise ValueError("its kind of compression is not read; unpack the zip first")
        return archive.open(entry)

    def head(self) -> bytes:
        """Its start as UTF-8 with no BOM, which is safe to unpack; empty if it is unreadable."""
        try:
            with self._unpack(*self.packed) if self.packed else self.open() as stream:
                return as_utf8(stream.read(HEAD_BYTES))
        except UNREADABLE:
            return b""

    def read(self, report: Report) -> bytes:
        """All of a small file; empty, and reported, if it cannot be had."""
        try:
            if self.size > limits.MAX_LINE_BYTES:
                raise ValueError(f"larger than {limits.MAX_LINE_BYTES >> 20} MB")
            with self.open() as stream:
                return stream.read()
        except UNREADABLE as error:
            report(f"{self.name}: {cause_of(error)}")
            return b""

    def json(self, report: Report) -> Any:
        """The value in a small JSON file; None, and reported, if it is damaged."""
        values, problem = decode_values(as_utf8(self.read(report)))
        if problem:
            report(f"{self.name}: {problem}")
        return values[0] if values else None


def files_beside(path: Path, wanted: Callable[[str], object]) -> Iterator[Member]:
    """Files with a wanted name in and a little below the folder of `path`. Links are ignored."""
    waiting, seen = [(path.absolute().parent, 0)], 0
    for folder, depth in waiting:
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    # The file may lie in a folder that is far more than an export.
                    if (seen := seen + 1) > _MOST_FOLDER_FILES:
                        return
                    if entry.is_dir(follow_symlinks=False):
                        if depth < _FOLDER_DEPTH and not entry.name.startswith("."):
                            waiting.append((Path(entry.path), depth + 1))
                    elif wanted(entry.name) and entry.is_file(follow_symlinks=False):
                        yield Member.of_file(Path(entry.path))
        except OSError:
            continue


def cause_of(error: Exception) -> str:
    return describe(error) if isinstance(error, OSError) else str(error) or "it is cut off"
