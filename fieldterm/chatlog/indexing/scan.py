"""Finds the files that are new, changed or gone. Every search does this, so it must be quick."""

import os
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.records import FileSignatures
from fieldterm.text import clean_text

RETRY_PREFIX = "retry:"
"""Goes before the signature of a file whose reading failed for a temporary reason."""
_IGNORED_FOLDERS = frozenset({".git", "node_modules", "__pycache__", ".venv", "tool-results"})
_FileStatus = tuple[str, os.stat_result]


class ChangedFile(NamedTuple):
    path: str
    size: int
    modified: float
    is_retry: bool = False
    """The file has not changed, but the last attempt to read it failed."""


class Scan(NamedTuple):
    changed: list[ChangedFile]
    gone: list[str]
    unreadable: list[tuple[str, str]]
    """Each path that could not be looked at, with the reason."""


def scan(archive: Archive, roots: list[str]) -> Scan:
    """Compare the files under these paths with the archive's record. The newest come first."""
    known = archive.store.files.signatures()
    unseen = set(known.files)
    found = Scan([], [], [])
    for path, status in _walk(roots, found.unreadable, skipped_folder=str(archive.folder)):
        unseen.discard(path)
        if changed := _as_changed(path, status, known):
            found.changed.append(changed)
    found.changed.sort(key=lambda file: -file.modified)
    found.gone.extend(path for path in unseen if is_under(path, roots) and not os.path.exists(path))
    return found


def scan_files(archive: Archive, paths: list[str]) -> Scan:
    """Look for changes in only a few files, which have been read before."""
    known = archive.store.files.signatures(paths)
    found = Scan([], [], [])
    for path in known.files:
        try:
            status = os.stat(path)
        except OSError:
            continue  # It may be missing only while it is saved. The next full scan decides.
        if changed := _as_changed(path, status, known):
            found.changed.append(changed)
    return found


def signature_at(path: str) -> str:
    """A string that changes whenever the file does. It is empty if there is no file."""
    try:
        return _signature(path, os.stat(path))
    except (OSError, ValueError):
        return ""


def changed_since(signature: str, time_ns: int) -> bool:
    """Whether the file that has this signature was changed at or after this time."""
    _, _, change_time = signature.rpartition(":")
    return int(change_time) >= time_ns


def is_under(path: str, roots: Iterable[str]) -> bool:
    """Whether the path is one of the roots, or is inside one."""
    return any(path == root or path.startswith(root.rstrip("/") + "/") for root in roots)


def _signature(path: str, status: os.stat_result) -> str:
    if path.endswith("-wal"):
        # When root only reads a database, SQLite sets its log's owner, and so its change time.
        return f"{status.st_size}:{status.st_mtime_ns}:{status.st_mtime_ns}"
    # The change time catches a rewrite that put the size and the modification time back.
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _as_changed(path: str, status: os.stat_result, known: FileSignatures) -> ChangedFile | None:
    """None if the file and its companions are as they were when it was read."""
    old, new = known.files.get(path), _signature(path, status)
    companion_changed = path in known.companions and _any_changed(known.companions[path])
    if old == new and not companion_changed:
        return None
    return ChangedFile(path, status.st_size, status.st_mtime, is_retry=old == RETRY_PREFIX + new)


def _any_changed(signatures: dict[str, str]) -> bool:
    return any(signature_at(path) != signature for path, signature in signatures.items())


def _walk(
    roots: list[str], unreadable: list[tuple[str, str]], skipped_folder: str
) -> Iterator[_FileStatus]:
    """Yield every regular file once. Links to folders are followed, but never in a circle."""
    pending = list(reversed(roots))
    root_set = set(roots)
    visited = set()
    while pending:
        path = pending.pop()
        try:
            status = os.stat(path)
            identity = status.st_dev, status.st_ino
            if identity in visited or path == skipped_folder:
                continue
            visited.add(identity)
            if stat.S_ISDIR(status.st_mode):
                yield from _files_in(path, root_set, pending, unreadable)
            elif stat.S_ISREG(status.st_mode):
                yield path, status
        except FileNotFoundError:
            continue
        except OSError as error:
            unreadable.append((path, error.strerror or str(error)))


def _files_in(
    folder: str, roots: set[str], pending: list[str], unreadable: list[tuple[str, str]]
) -> Iterator[_FileStatus]:
    """Yield the folder's files, except those that are roots, and add its folders to `pending`."""
    # Naming each file from its folder's handle spares the kernel the walk down the whole path.
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    prefix = folder.rstrip("/") + "/"
    try:
        for name in os.listdir(handle):
            path = prefix + name
            try:
                status = os.stat(name, dir_fd=handle)
            except OSError:
                continue  # A broken link, or a file deleted this instant.
            if clean_text(name) != name:
                unreadable.append((prefix + clean_text(name), "its name is not UTF-8"))
            elif stat.S_ISREG(status.st_mode):
                if path not in roots:
                    yield path, status
            elif stat.S_ISDIR(status.st_mode) and name not in _IGNORED_FOLDERS:
                pending.append(path)
    finally:
        os.close(handle)
