"""Listing the files in a zip, and in the zips within it."""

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
from fieldterm.chatlog.sources.reader import SourceError
from fieldterm.chatlog.sources.shared.head import HEAD_BYTES
from fieldterm.chatlog.sources.shared.input_files import (
    READ_ERRORS,
    InputFile,
    ReportProblem,
    describe_read_error,
)

_LOCAL_HEADER = re.compile(rb"PK\x03\x04.{22}(.{4})", re.DOTALL)


@contextmanager
def open_zip(
    path: Path,
    report: ReportProblem,
    should_enter: Callable[[InputFile], bool] = lambda inner: True,
) -> Iterator[list[InputFile]]:
    """Open a zip and list its files, with those of the inner zips that `should_enter` accepts."""
    with ExitStack() as stack:
        try:
            archive = stack.enter_context(zipfile.ZipFile(path))
        except READ_ERRORS as error:
            cause = (
                f"the zip is cut off or damaged ({describe_read_error(error)}); download it again"
            )
            raise SourceError(cause) from error
        members = []
        queue = [(member, 1) for member in _list_members(archive, "", path.absolute())]
        for member, depth in queue:
            if not member.name.lower().endswith(".zip"):
                members.append(member)
            elif depth >= limits.MAX_ZIP_DEPTH:
                report(f"{member.name}: zips are nested more than {limits.MAX_ZIP_DEPTH} deep")
            elif should_enter(member):
                try:
                    inner = _list_members(_open_inner(member, stack), f"{member.name}/", None)
                    queue += [(inner_member, depth + 1) for inner_member in inner]
                except READ_ERRORS as error:
                    report(f"{member.name}: {describe_read_error(error)}")
        yield members


def _list_members(
    archive: zipfile.ZipFile, prefix: str, disk_path: Path | None
) -> Iterator[InputFile]:
    for entry in archive.infolist():
        name = entry.filename
        if not (name.endswith("/") or name.startswith("__MACOSX/")):
            yield InputFile(prefix + name, entry.file_size, disk_path, (archive, entry))


def _open_inner(member: InputFile, stack: ExitStack) -> zipfile.ZipFile:
    """Open a zip within a zip. Reading one needs seeking, so it is copied to a temporary file."""
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    with member.open() as stream:
        shutil.copyfileobj(stream, copy, 1 << 20)
    return stack.enter_context(zipfile.ZipFile(copy))


def first_entries(head: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the start of each file in a zip's head, without using the zip's index."""
    for header in _LOCAL_HEADER.finditer(head):
        name_length, extra_length = struct.unpack("<HH", header[1])
        name = head[header.end() : header.end() + name_length].decode("utf-8", "replace")
        start = head[header.end() + name_length + extra_length :]
        try:
            yield name, zlib.decompressobj(-zlib.MAX_WBITS).decompress(start, HEAD_BYTES)
        except zlib.error:
            yield name, start
