"""The files in a zip, and in the zips within it."""

import re
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fieldterm.chatlog import limits
from fieldterm.chatlog.sources import HEAD_BYTES
from fieldterm.chatlog.sources.reader import SourceError
from fieldterm.chatlog.sources.shared.input_files import UNREADABLE, Member, Report, cause_of

_LOCAL_HEADER = re.compile(rb"PK\x03\x04.{22}(.{4})", re.DOTALL)


@contextmanager
def open_zip(
    path: Path, report: Report, enter: Callable[[Member], bool] = lambda inner: True
) -> Iterator[list[Member]]:
    """The files in a zip, and in those of its inner zips that `enter` accepts."""
    with ExitStack() as stack:
        try:
            archive = stack.enter_context(zipfile.ZipFile(path))
        except UNREADABLE as error:
            cause = f"the zip is cut off or damaged ({cause_of(error)}); download it again"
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
                    report(f"{member.name}: {cause_of(error)}")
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
