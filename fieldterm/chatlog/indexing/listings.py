"""Reads the files of a folder, and tells from a kept listing whether any of them has changed.

A line that is added to a log does not change its folder, so each file's status must always be read.
A listing spares the rest: reading the folder's names, and comparing each file with the archive.
"""

import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter

from msgspec import Struct

from fieldterm.chatlog.store.records import FolderListing
from fieldterm.text import clean_text

_IGNORED_FOLDERS = frozenset({".git", "node_modules", "__pycache__", ".venv", "tool-results"})
_COARSEST_FILE_TIME_SECONDS = 2  # That of FAT.
_size_and_times = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns")


class FolderContents(Struct):
    """The entries of a folder, by name. Links count as what they lead to."""

    files: dict[str, os.stat_result] = {}
    folders: list[str] = []
    not_utf8: list[str] = []
    listing: FolderListing | None = None
    """None if the folder could change in a way that a listing would not show."""


def read_folder(folder: str) -> FolderContents:
    contents = FolderContents()
    has_broken_link = False
    with _opened(folder) as handle:
        own_status = os.fstat(handle)
        # A file that is added in the same tick of the clock leaves the folder's time as it is.
        is_settled = time.time() - own_status.st_mtime > _COARSEST_FILE_TIME_SECONDS
        for name in os.listdir(handle):
            try:
                status = os.stat(name, dir_fd=handle)
            except OSError:
                has_broken_link = True  # Or a file was deleted this instant.
                continue
            if clean_text(name) != name:
                contents.not_utf8.append(clean_text(name))
            elif stat.S_ISREG(status.st_mode):
                contents.files[name] = status
            elif stat.S_ISDIR(status.st_mode) and name not in _IGNORED_FOLDERS:
                contents.folders.append(name)
    if is_settled and not has_broken_link and not contents.not_utf8:
        checksum = _checksum(own_status, contents.files.values())
        contents.listing = FolderListing(list(contents.files), contents.folders, checksum)
    return contents


def is_as_listed(folder: str, listing: FolderListing) -> bool:
    """Whether the folder has the same entries as when it was listed, and no file has changed."""
    try:
        with _opened(folder) as handle:
            statuses = (os.stat(name, dir_fd=handle) for name in listing.files)
            return _checksum(os.fstat(handle), statuses) == listing.checksum
    except OSError:
        return False


def _checksum(folder: os.stat_result, files: Iterable[os.stat_result]) -> int:
    """Unlike that of a string, the hash of numbers is the same in every process."""
    return hash((_size_and_times(folder), *map(_size_and_times, files)))


@contextmanager
def _opened(folder: str) -> Iterator[int]:
    """Naming each file from its folder's handle spares the kernel the walk down the whole path."""
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield handle
    finally:
        os.close(handle)
