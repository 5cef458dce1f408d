"""The files of a data export, whether it is a zip, zips within a zip, or an unpacked folder."""

import os
import re
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from fieldterm.chatlog import limits
from fieldterm.chatlog.sources import HEAD_BYTES
from fieldterm.chatlog.sources.reader import Reading, SourceError
from fieldterm.chatlog.sources.shared.encoding import as_utf8
from fieldterm.chatlog.sources.shared.json_records import records
from fieldterm.chatlog.sources.shared.json_text import decode_values
from fieldterm.chatlog.sources.shared.loose import without_surrogates
from fieldterm.errors import describe

# What zipfile raises for damage, a password, or a compression that it lacks.
UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_LOCAL_HEADER = re.compile(rb"PK\x03\x04.{22}(.{4})", re.DOTALL)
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
            report(f"{self.name}: {_cause(error)}")
            return b""

    def json(self, report: Report) -> Any:
        """The value in a small JSON file; None, and reported, if it is damaged."""
        values, problem = decode_values(as_utf8(self.read(report)))
        if problem:
            report(f"{self.name}: {problem}")
        return values[0] if values else None

    def conversations(
        self, key: str, report: Report, report_bytes: Callable[[int], None]
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """Stream the objects that have `key`, each with its place in the export."""
        prefix = f"{self.name}: " if self.packed else ""
        try:
            with self.open() as stream:
                for place, record in records(stream, key, lambda damage: report(prefix + damage)):
                    report_bytes(stream.tell())
                    yield prefix + place, record
        except UNREADABLE as error:
            if self.packed is None:
                raise SourceError(_cause(error)) from error
            report(prefix + _cause(error))


@contextmanager
def open_zip(
    path: Path, report: Report, enter: Callable[[Member], bool] = lambda inner: True
) -> Iterator[list[Member]]:
    """The files in a zip, and in those of its inner zips that `enter` accepts."""
    with ExitStack() as stack:
        try:
            archive = stack.enter_context(zipfile.ZipFile(path))
        except UNREADABLE as error:
            cause = f"the zip is cut off or damaged ({_cause(error)}); download it again"
            raise SourceError(cause) from error
        members = []
        waiting = [(member, 1) for member in _members(archive, "", path.absolute())]
        for member, depth in waiting:
            if not member.name.lower().endswith(".zip"):
                members.append(member)
            elif depth >= limits.MAX_ZIP_DEPTH:
                report(f"{member.name}: zips are nested more than {limits.MAX_ZIP_DEPTH} deep")
            elif enter(member):
                try:
                    inner = _members(_open_inner(member, stack), f"{member.name}/", None)
                    waiting += [(found, depth + 1) for found in inner]
                except UNREADABLE as error:
                    report(f"{member.name}: {_cause(error)}")
        yield members


def _members(archive: zipfile.ZipFile, prefix: str, file: Path | None) -> Iterator[Member]:
    for entry in archive.infolist():
        name = entry.filename
        if not (name.endswith("/") or name.startswith("__MACOSX/")):
            yield Member(prefix + name, entry.file_size, file, (archive, entry))


def _open_inner(member: Member, stack: ExitStack) -> zipfile.ZipFile:
    """A zip is read from its end and at random, so an inner one is unpacked to a nameless file."""
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    with member.open() as stream:
        shutil.copyfileobj(stream, copy, 1 << 20)
    return stack.enter_context(zipfile.ZipFile(copy))


def first_entries(head: bytes) -> Iterator[tuple[str, bytes]]:
    """The name and the start of each file in a zip's first bytes, with no need for its index."""
    for header in _LOCAL_HEADER.finditer(head):
        name_length, extra_length = struct.unpack("<HH", header[1])
        name = head[header.end() : header.end() + name_length].decode("utf-8", "replace")
        start = head[header.end() + name_length + extra_length :]
        try:
            yield name, zlib.decompressobj(-zlib.MAX_WBITS).decompress(start, HEAD_BYTES)
        except zlib.error:
            yield name, start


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


def conversations_in(
    parts: list[Member], key: str, reading: Reading
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Those of each part in turn, with progress reported as a share of the file on disk."""
    scale = reading.path.stat().st_size / max(1, sum(part.size for part in parts))

    def progress(before: int) -> Callable[[int], None]:
        return lambda at: reading.report_bytes(int((before + at) * scale))

    done = 0
    for part in parts:
        yield from part.conversations(key, reading.skipped.append, progress(done))
        done += part.size


def in_numeric_order(members: list[Member]) -> list[Member]:
    """`part-2` before `part-10`."""

    def padded(member: Member) -> str:
        return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), member.name)

    return sorted(members, key=padded)


def _cause(error: Exception) -> str:
    return describe(error) if isinstance(error, OSError) else str(error) or "it is cut off"
