"""Reading a file within our limits on size, whether it is on disk or in a zip."""

import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from fieldterm.chatlog import limits
from fieldterm.chatlog.sources.shared.encoding import as_utf8
from fieldterm.chatlog.sources.shared.head import HEAD_BYTES
from fieldterm.chatlog.sources.shared.json_text import decode_values
from fieldterm.errors import describe
from fieldterm.text import REPLACEMENT_CHARACTER, clean_text

# What zipfile raises for damage, a password, or a compression that it lacks.
READ_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_MAX_FOLDER_DEPTH = 2
_MAX_FOLDER_ENTRIES = 200_000

ReportProblem = Callable[[str], None]


@dataclass(frozen=True, slots=True)
class InputFile:
    """A file on disk or in a zip."""

    name: str
    """Its base name on disk, or its path in the zip, through any inner zips."""
    size: int
    disk_path: Path | None
    """The file itself, or the zip that holds it. None for a file in an inner zip."""
    zip_entry: tuple[zipfile.ZipFile, zipfile.ZipInfo] | None = None

    @classmethod
    def from_path(cls, path: Path) -> "InputFile":
        return cls(
            clean_text(path.name, REPLACEMENT_CHARACTER), path.stat().st_size, path.absolute()
        )

    @property
    def base_name(self) -> str:
        return self.name.replace("\\", "/").rpartition("/")[2]

    def open(self) -> IO[bytes]:
        if self.zip_entry is None:
            return open(str(self.disk_path), "rb")
        archive, entry = self.zip_entry
        # zipfile never gives more than the stated size, so that figure can be trusted.
        allowed = max(limits.ZIP_EXPANSION_FROM, entry.compress_size * limits.MAX_ZIP_EXPANSION)
        if entry.file_size > allowed:
            raise ValueError(f"it unpacks to over {limits.MAX_ZIP_EXPANSION} times its size")
        return self._open_zip_entry(archive, entry)

    @staticmethod
    def _open_zip_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
        if entry.flag_bits & 1:
            raise ValueError("it needs a password; unpack the zip first")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # zipfile unpacks the other kinds without a bound on memory.
            raise ValueError("its kind of compression is not read; unpack the zip first")
        return archive.open(entry)

    def head(self) -> bytes:
        """Like `read_head`, but empty if the file is unreadable. It never unpacks much."""
        try:
            stream = self._open_zip_entry(*self.zip_entry) if self.zip_entry else self.open()
            with stream:
                return as_utf8(stream.read(HEAD_BYTES))
        except READ_ERRORS:
            return b""

    def read(self, report: ReportProblem) -> bytes:
        """Return all of a small file. If it cannot be read, report why and return nothing."""
        try:
            if self.size > limits.MAX_LINE_BYTES:
                raise ValueError(f"larger than {limits.MAX_LINE_BYTES >> 20} MB")
            with self.open() as stream:
                return stream.read()
        except READ_ERRORS as error:
            report(f"{self.name}: {describe_read_error(error)}")
            return b""

    def read_json(self, report: ReportProblem) -> Any:
        """Return the value in a small JSON file. If it is damaged, report why and return None."""
        values, problem = decode_values(as_utf8(self.read(report)))
        if problem:
            report(f"{self.name}: {problem}")
        return values[0] if values else None


def find_files_near(path: Path, is_wanted: Callable[[str], object]) -> Iterator[InputFile]:
    """Yield the wanted files in and a little below the folder of `path`. Links are ignored."""
    folders = [(path.absolute().parent, 0)]
    entry_count = 0
    for folder, depth in folders:
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    entry_count += 1
                    # The folder may hold far more than an export, as Downloads does.
                    if entry_count > _MAX_FOLDER_ENTRIES:
                        return
                    if entry.is_dir(follow_symlinks=False):
                        if depth < _MAX_FOLDER_DEPTH and not entry.name.startswith("."):
                            folders.append((Path(entry.path), depth + 1))
                    elif is_wanted(entry.name) and entry.is_file(follow_symlinks=False):
                        yield InputFile.from_path(Path(entry.path))
        except OSError:
            continue


def describe_read_error(error: Exception) -> str:
    if isinstance(error, OSError):
        return describe(error)
    return str(error) or "it is cut off"
