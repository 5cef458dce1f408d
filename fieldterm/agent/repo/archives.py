"""Lists and reads the members of a zip or tar file. Nothing is extracted to the disk.

The sizes in an archive's headers may be false, so bytes are counted as they are inflated.
"""

import gzip
import io
import os
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from typing import IO, Any, BinaryIO, NamedTuple

from fieldterm.agent.repo.deadline import Deadline
from fieldterm.errors import FieldtermError

MAX_ARCHIVE_BYTES = 256 << 20
MAX_MEMBER_BYTES = 64 << 20
MAX_ENTRIES = 500
_CHUNK_BYTES = 1 << 20
# zipfile inflates the other methods a whole block at a time, however large that turns out to be.
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ENCRYPTED_FLAG = 1
_DAMAGE = (
    zipfile.BadZipFile, tarfile.TarError, zlib.error,
    EOFError, OSError, ValueError, NotImplementedError, RecursionError,
)  # fmt: skip


class Member(NamedTuple):
    content: bytes
    selector: str
    """What followed the member's name."""


class Listing(NamedTuple):
    entries: list[str]
    is_complete: bool


class _Entry(NamedTuple):
    name: str
    """A folder's name ends in a slash."""
    size: int
    open: Callable[[], IO[bytes] | None]
    """Gives None for a link or a device."""


def is_archive(path: str) -> bool:
    return path.lower().endswith((".zip", ".whl", ".jar", ".tar", ".tgz", ".tar.gz"))


def read_archive(file: BinaryIO, path: str, inner: str, deadline: Deadline) -> Member | Listing:
    """`inner` names a folder, or a member that a selector may follow. The top folder is ""."""
    if os.fstat(file.fileno()).st_size > MAX_ARCHIVE_BYTES:
        raise FieldtermError(f"{path} is too large: the limit is {MAX_ARCHIVE_BYTES >> 20} MiB.")
    if path.lower().endswith((".tar", ".tgz", ".tar.gz")):
        entries = _tar_entries(file, deadline)
    else:
        entries = _zip_entries(file)
    try:
        with closing(entries):
            found = _find(entries, _normal_name(inner), deadline)
    except _DAMAGE as error:
        raise FieldtermError(f"{path} cannot be read as an archive: {error}") from None
    if found is None:
        raise FieldtermError(f"{path} has no member {inner}.")
    return found


def _find(
    entries: Generator[_Entry, None, None], inner: str, deadline: Deadline
) -> Member | Listing | None:
    """A tar file can be read only once, so one pass looks for both a member and a folder."""
    folder = f"{inner.rstrip('/')}/" if inner else ""
    folder_exists = not folder
    children: dict[str, str] = {}
    member = None
    for entry in entries:
        _check(deadline)
        if entry.name.startswith(folder):
            folder_exists = True
            name, slash, _ = entry.name.removeprefix(folder).partition("/")
            if name:
                children[name + slash] = name + (slash or f" ({entry.size:,} bytes)")
            if len(children) > MAX_ENTRIES:
                break
        elif entry.name == inner:
            return Member(_content(entry, deadline), "")
        elif inner.startswith(f"{entry.name}:"):
            selector = inner.removeprefix(entry.name)
            if member is None or len(selector) < len(member.selector):
                member = Member(_content(entry, deadline), selector)
    if member or not folder_exists:
        return member
    return Listing(sorted(children.values())[:MAX_ENTRIES], len(children) <= MAX_ENTRIES)


def _content(entry: _Entry, deadline: Deadline) -> bytes:
    opened = entry.open()
    if opened is None:
        raise FieldtermError(f"{entry.name} is a link or a device, so it is not read.")
    with opened:
        return _CountingReader(opened, entry.name, MAX_MEMBER_BYTES, deadline).readall()


def _zip_entries(file: BinaryIO) -> Generator[_Entry, None, None]:
    with zipfile.ZipFile(file) as archive:
        for info in archive.infolist():
            name = _normal_name(info.filename)
            yield _Entry(name, info.file_size, partial(_open_in_zip, archive, info))


def _open_in_zip(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes] | None:
    if stat.S_ISLNK(info.external_attr >> 16):
        return None
    if info.flag_bits & _ENCRYPTED_FLAG:
        raise FieldtermError(f"{info.filename} is encrypted.")
    if info.compress_type not in _BOUNDED_METHODS:
        raise FieldtermError(f"{info.filename} is not read, since its compression is not deflate.")
    return archive.open(info)


def _tar_entries(file: BinaryIO, deadline: Deadline) -> Generator[_Entry, None, None]:
    is_gzip = os.pread(file.fileno(), 2, 0) == b"\x1f\x8b"
    source = gzip.GzipFile(fileobj=file) if is_gzip else file
    counted = _CountingReader(source, "The archive", MAX_ARCHIVE_BYTES, deadline)
    # Without "tar", tarfile would look for compression inside, and inflate that uncounted.
    with tarfile.open(fileobj=counted, mode="r|tar") as archive:  # type: ignore[call-overload]
        for info in archive:
            name = _normal_name(f"{info.name}/" if info.isdir() else info.name)
            yield _Entry(name, info.size, partial(_open_in_tar, archive, info))


def _open_in_tar(archive: tarfile.TarFile, info: tarfile.TarInfo) -> IO[bytes] | None:
    return archive.extractfile(info) if info.isfile() else None


def _normal_name(name: str) -> str:
    return name.removeprefix("./").lstrip("/")


def _check(deadline: Deadline) -> None:
    if deadline.has_passed():
        raise FieldtermError(f"Reading the archive took more than {deadline.seconds:g} seconds.")


class _CountingReader(io.RawIOBase):
    """Raises once more than `limit` bytes have come from the source."""

    def __init__(
        self, source: IO[bytes] | gzip.GzipFile, name: str, limit: int, deadline: Deadline
    ) -> None:
        self._source = source
        self._name = name
        self._limit = limit
        self._deadline = deadline
        self._count = 0

    def readinto(self, buffer: Any) -> int:
        _check(self._deadline)
        data = self._source.read(min(len(buffer), _CHUNK_BYTES))
        self._count += len(data)
        if self._count > self._limit:
            raise FieldtermError(f"{self._name} inflates to more than {self._limit >> 20} MiB.")
        buffer[: len(data)] = data
        return len(data)
