"""Finds the files that are new, changed or gone. Every search does this, so it must be quick."""

import os
import stat
from collections.abc import Iterable
from typing import NamedTuple

from fieldterm.chatlog.indexing.listings import FolderContents, is_as_listed, read_folder
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.records import FileSignatures, FolderListing

RETRY_PREFIX = "retry:"
"""Goes before the signature of a file whose reading failed for a temporary reason."""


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
    unlisted: dict[str, FolderContents]
    """The folders for which `save_listings` could keep a new listing."""


def scan(archive: Archive, roots: list[str], *, use_listings: bool = False) -> Scan:
    """Compare the files under these paths with the archive's record. The newest come first.

    `use_listings` is quicker, but relies on a folder's time to show that a file was added to it.
    """
    return _Scanner(archive, roots, use_listings).run()


class _Scanner:
    """Each folder's path ends in a slash here, as it does in the store."""

    def __init__(self, archive: Archive, roots: list[str], use_listings: bool) -> None:
        self._store = archive.store.files
        self._archive_folder = str(archive.folder)
        self._roots = dict.fromkeys(roots)
        self._use_listings = use_listings
        self._unvisited = self._store.folders()
        self._found = Scan([], [], [], {})

    def run(self) -> Scan:
        self._walk()
        for folder in self._unvisited:
            self._note_gone(self._store.signatures_in(folder).files)
        self._found.changed.sort(key=lambda file: -file.modified)
        return self._found

    def _walk(self) -> None:
        """Look at every regular file once. Links to folders are followed, but never in a circle."""
        pending = list(reversed(self._roots))
        visited = set()
        while pending:
            path = pending.pop()
            try:
                status = os.stat(path)
                identity = status.st_dev, status.st_ino
                if identity in visited or path == self._archive_folder:
                    continue
                visited.add(identity)
                if stat.S_ISDIR(status.st_mode):
                    folder = path.rstrip("/") + "/"
                    pending += [folder + name for name in self._visit(folder)]
                elif stat.S_ISREG(status.st_mode):
                    self._note_if_changed(path, status, self._store.signatures([path]))
            except FileNotFoundError:
                continue
            except OSError as error:
                self._found.unreadable.append((path, error.strerror or str(error)))

    def _visit(self, folder: str) -> list[str]:
        """Note what has changed among the folder's files. Returns the names of its folders."""
        listing = self._unvisited.get(folder)
        if self._use_listings and listing and _is_current(folder, listing):
            del self._unvisited[folder]
            return listing.folders
        contents = read_folder(folder)
        known = FileSignatures({}, {})
        if folder in self._unvisited:
            del self._unvisited[folder]
            known = self._store.signatures_in(folder)
        unseen = set(known.files)
        for name, status in contents.files.items():
            path = folder + name
            unseen.discard(path)
            if path not in self._roots:
                self._note_if_changed(path, status, known)
        self._note_gone(unseen)
        for name in contents.not_utf8:
            self._found.unreadable.append((folder + name, "its name is not UTF-8"))
        if self._use_listings and contents.listing and contents.files:
            self._found.unlisted[folder] = contents
        return contents.folders

    def _note_if_changed(self, path: str, status: os.stat_result, known: FileSignatures) -> None:
        if changed := _as_changed(path, status, known):
            self._found.changed.append(changed)

    def _note_gone(self, unseen: Iterable[str]) -> None:
        for path in unseen:
            if is_under(path, self._roots) and not os.path.exists(path):
                self._found.gone.append(path)


def save_listings(archive: Archive, found: Scan) -> None:
    """Keep a listing of each folder whose files are now recorded just as the scan saw them."""
    if not found.unlisted:
        return
    store = archive.store.files
    with archive.store.transaction():
        for folder, contents in found.unlisted.items():
            known = store.signatures_in(folder)
            seen = {
                folder + name: _signature(name, status) for name, status in contents.files.items()
            }
            companions = _current_companions(known)
            if contents.listing and seen == known.files and companions is not None:
                contents.listing.companions = {
                    path: signature for path, signature in companions.items() if path not in seen
                }
                store.write_listing(folder, contents.listing)


def _current_companions(known: FileSignatures) -> dict[str, str] | None:
    """The signatures of the companions of all these files, or None if one of them has changed."""
    companions: dict[str, str] = {}
    for signatures in known.companions.values():
        if _any_changed(signatures):
            return None
        companions |= signatures
    return companions


def _is_current(folder: str, listing: FolderListing) -> bool:
    return is_as_listed(folder, listing) and not _any_changed(listing.companions)


def scan_files(archive: Archive, paths: list[str]) -> Scan:
    """Look for changes in only a few files, which have been read before."""
    known = archive.store.files.signatures(paths)
    found = Scan([], [], [], {})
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
