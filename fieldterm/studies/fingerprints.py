"""Hashes of what a stage is built from."""

import hashlib
import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from fieldterm.errors import FieldtermError

_IGNORED = {"__pycache__", ".git", ".DS_Store"}
# A file that was written this lately could be written again with the same times.
_SETTLED_NS = 2 * 10**9


def hash_of(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def files_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each regular file with its name in the folder. Links to folders are not followed."""

    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(set(folders) - _IGNORED)
        for path in (Path(parent, name) for name in sorted(set(names) - _IGNORED)):
            if path.is_file():
                name = os.fsencode(path.relative_to(folder)).decode(errors="backslashreplace")
                yield name, path


class FileHashes:
    """By content, so that touching or copying a file changes nothing. Slow: use a thread."""

    def __init__(self) -> None:
        self._known: dict[Path, tuple[tuple[int, ...], str]] = {}

    def of(self, path: Path) -> str:
        if path.is_dir():
            return hash_of({name: self.of(file) for name, file in files_in(path)})
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FieldtermError(f"{path} is neither a file nor a folder")
        signature = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if (known := self._known.get(path)) and known[0] == signature:
            return known[1]
        is_settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        if is_settled:
            self._known[path] = signature, digest
        return digest
