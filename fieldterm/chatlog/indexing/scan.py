"""Finding the files that are new, changed or gone. Every search does this, so it must be quick."""

import os
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from fieldterm.chatlog.store import Archive

_NEVER_CHATS = frozenset({".git", "node_modules", "__pycache__", ".venv", "tool-results"})
RETRY = "retry:"
"""Put before the signature of a file whose reading failed for a reason that may pass."""


class ChangedFile(NamedTuple):
    path: str
    size: int
    modified: float
    is_retry: bool = False
    """It has not changed, but reading it failed."""


class Scan(NamedTuple):
    changed: list[ChangedFile]
    """Newest first."""
    gone: list[str]
    unreadable: list[tuple[str, str]]


def signature(status: os.stat_result) -> str:
    # The change time catches a rewrite that put the size and the modification time back.
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def signature_at(path: str) -> str:
    try:
        return signature(os.stat(path))
    except (OSError, ValueError):
        return ""


def is_under(path: str, roots: Iterable[str]) -> bool:
    return any(path == root or path.startswith(root.rstrip("/") + "/") for root in roots)


def scan(archive: Archive, roots: list[str]) -> Scan:
    db = archive.db
    known = dict(db.execute("SELECT path, signature FROM files"))
    companions = dict(db.execute("SELECT path, companions FROM files WHERE companions != '{}'"))
    found = Scan([], [], [])
    for path, status in walk(roots, found.unreadable, skip=str(archive.folder)):
        before = known.pop(path, None)
        if before != signature(status) or (path in companions and _any_changed(companions[path])):
            found.changed.append(_changed_file(path, status, before))
    found.changed.sort(key=lambda file: -file.modified)
    found.gone.extend(path for path in known if is_under(path, roots) and not os.path.exists(path))
    return found


def scan_files(archive: Archive, paths: list[str]) -> Scan:
    """The same for a few files that have been read before."""
    found = Scan([], [], [])
    for path in dict.fromkeys(paths):
        query = "SELECT signature, companions FROM files WHERE path = ?"
        for known, companions in archive.db.execute(query, (path,)).fetchall():
            try:
                status = os.stat(path)
            except OSError:
                continue  # Perhaps only while it is being saved. The next full scan decides.
            if known != signature(status) or _any_changed(companions):
                found.changed.append(_changed_file(path, status, known))
    return found


def _changed_file(path: str, status: os.stat_result, before: str | None) -> ChangedFile:
    return ChangedFile(path, status.st_size, status.st_mtime, before == RETRY + signature(status))


def _any_changed(companions: str) -> bool:
    return any(signature_at(p) != was for p, was in msgspec.json.decode(companions).items())


def walk(
    roots: list[str], unreadable: list[tuple[str, str]], skip: str = ""
) -> Iterator[tuple[str, os.stat_result]]:
    """Every regular file once. Links to folders are followed, but never in a circle."""
    pending, visited = list(reversed(roots)), set()
    while pending:
        folder = pending.pop()
        try:
            status = os.stat(folder)
            identity = status.st_dev, status.st_ino
            if identity in visited or folder == skip:
                continue
            visited.add(identity)
            if stat.S_ISDIR(status.st_mode):
                yield from _files_in(folder, roots, pending, unreadable)
            elif stat.S_ISREG(status.st_mode):
                yield folder, status
        except FileNotFoundError:
            continue
        except OSError as error:
            unreadable.append((folder, error.strerror or str(error)))


def _files_in(
    folder: str, roots: list[str], pending: list[str], unreadable: list[tuple[str, str]]
) -> Iterator[tuple[str, os.stat_result]]:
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
            if not name.isascii() and (shown := name.encode(errors="replace").decode()) != name:
                unreadable.append((prefix + shown, "its name is not UTF-8"))
            elif stat.S_ISREG(status.st_mode):
                if path not in roots:
                    yield path, status
            elif stat.S_ISDIR(status.st_mode) and name not in _NEVER_CHATS:
                pending.append(path)
    finally:
        os.close(handle)
