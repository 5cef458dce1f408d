"""Folders such as `node_modules`, saved under the content of the files that determine them."""

import os
import subprocess
from collections.abc import Callable
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path

from fieldterm.errors import FieldtermError
from fieldterm.locks import file_lock
from fieldterm.sandbox.profile import Cache
from fieldterm.sandbox.real_paths import is_within, real_path
from fieldterm.sandbox.storage import kept_folder

# Copy beside the target and then rename, so that half a copy is never taken for a whole one.
_COPY = """
mkdir -p "${2%/*}" && rm -rf "$2.partial" && cp -pPR "$1" "$2.partial" &&
rm -rf "$2" && mv "$2.partial" "$2"
"""


class CachedFolder:
    """`wrap` gives the words that confine a copy, and also let it write one folder of ours.

    Copies are confined because a running job could swap a folder for a link at any moment.
    """

    def __init__(self, cache: Cache, root: Path, wrap: Callable[[Path], list[str]]) -> None:
        self._cache = cache
        self._root = root
        self._wrap = wrap
        self._folder = self._inside(cache.path)
        self._changed_at = 0

    def restore(self) -> None:
        """Bring back a missing folder. One that exists is the person's, and is left alone."""
        if not self._folder.exists():
            entry = self._entry()
            if (entry / "saved").is_dir():
                self._copy(entry, entry / "saved", self._folder)
        self._changed_at = self._last_change()

    def save(self) -> None:
        """Save the folder if the command changed it. Otherwise it may belong to an older key."""
        if self._folder.is_dir() and self._last_change() != self._changed_at:
            entry = self._entry()
            self._copy(entry, self._inside(self._cache.path), entry / "saved")

    def _inside(self, path: str) -> Path:
        real = real_path(path, self._root)
        if real == self._root or not is_within(real, [self._root]):
            raise FieldtermError(f"A cache's {path} must be inside the working folder.")
        return real

    def _entry(self) -> Path:
        # The path is in the key, so that one project cannot plant files for another.
        parts = [os.fsencode(self._folder)]
        for path in map(self._inside, self._cache.key_files):
            if path.is_file():
                with path.open("rb") as file:
                    parts.append(file_digest(file, "sha256").digest())
            else:
                parts.append(b"missing")
        return kept_folder(b"\0".join(parts), self._cache.days)

    def _last_change(self) -> int:
        latest = 0
        for folder, _, files in os.walk(self._folder):
            for name in (".", *files):
                with suppress(FileNotFoundError):
                    latest = max(latest, os.lstat(os.path.join(folder, name)).st_ctime_ns)
        return latest

    def _copy(self, entry: Path, source: Path, target: Path) -> None:
        with file_lock(entry.parent / "copy.lock"):
            result = subprocess.run(
                [*self._wrap(entry), "/bin/sh", "-c", _COPY, "sh", source, target],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env={"PATH": os.defpath},
                start_new_session=True,
            )
        if result.returncode:
            reason = result.stderr.decode(errors="replace").strip()[-200:]
            raise FieldtermError(f"The cache of {self._cache.path} was not copied: {reason}")
