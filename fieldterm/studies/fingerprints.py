"""Hashes of the values, files and folders that a stage is built from."""

import hashlib
import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from fieldterm.errors import FieldtermError

_IGNORED_NAMES = {"__pycache__", ".git", ".DS_Store"}
# A file that is younger than this could be written again without any change in its timestamps.
_MIN_AGE_TO_CACHE_NS = 2 * 10**9


def hash_json(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def same_json(first: object, second: object) -> bool:
    """Compare two values as JSON, in which 1, 1.0 and true all differ."""
    return hash_json(first) == hash_json(second)


def walk_files(folder: Path) -> Iterator[tuple[str, Path]]:
    """Yield each regular file's relative name and path. Links to folders are not followed."""

    def raise_error(error: OSError) -> None:
        raise error

    for parent, subfolders, names in os.walk(folder, onerror=raise_error):
        subfolders[:] = sorted(set(subfolders) - _IGNORED_NAMES)
        for name in sorted(set(names) - _IGNORED_NAMES):
            path = Path(parent, name)
            if path.is_file():
                yield os.fsencode(path.relative_to(folder)).decode(errors="backslashreplace"), path


class FileHashes:
    """A cache of hashes of contents. Touching or copying a file does not change its hash."""

    def __init__(self) -> None:
        self._cache: dict[Path, tuple[tuple[int, ...], str]] = {}

    def hash(self, path: Path) -> str:
        """Hash a file or a folder. This can be slow, so call it in a thread."""
        if path.is_dir():
            return hash_json({name: self.hash(file) for name, file in walk_files(path)})
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FieldtermError(f"{path} is neither a file nor a folder")
        signature = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if path in self._cache:
            cached_signature, digest = self._cache[path]
            if cached_signature == signature:
                return digest
        can_cache = time.time_ns() - status.st_ctime_ns > _MIN_AGE_TO_CACHE_NS
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        if can_cache:
            self._cache[path] = signature, digest
        return digest
