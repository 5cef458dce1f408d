"""Walks folders and reads their text files, within limits and without following a link."""

import os
import stat
from collections.abc import Generator
from dataclasses import dataclass

from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.search.folders import Root
from fieldterm.agent.search.model import Limit, Skipped
from fieldterm.files import decode_bytes

# Without O_NONBLOCK, opening a named pipe would wait for a writer.
_READ_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK

Entry = tuple[int, str, str]
"""A descriptor of a file's folder, its name, and its path from the root."""


@dataclass(frozen=True)
class Limits:
    entries: int = 200_000
    depth: int = 32
    file_bytes: int = 8 << 20
    total_bytes: int = 1 << 30
    reply_chars: int = 60_000


DEFAULT_LIMITS = Limits()


class Scan:
    """One pass over some folders. It records what it skipped, and which limit it reached."""

    def __init__(self, deadline: Deadline, limits: Limits = DEFAULT_LIMITS) -> None:
        self.skipped = Skipped()
        self.stopped_by: Limit | None = None
        self.is_too_deep = False
        """Whether a folder was left out for its depth. The scan goes on with the others."""
        self._deadline = deadline
        self._limits = limits
        self._entries_left = limits.entries
        self._bytes_left = limits.total_bytes

    def files(self, root: Root, prefix: str = "") -> Generator[Entry, None, None]:
        """Yield the files whose labelled paths start with `prefix`. Hidden ones are left out."""
        try:
            folder = os.open(root.folder, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            return
        except OSError:
            self.skipped.unreadable += 1
            return
        try:
            yield from self._walk(root, folder, "", prefix)
        finally:
            os.close(folder)

    def read(self, folder: int | None, name: str) -> bytes | None:
        """Return a file's text as UTF-8, or None if it is skipped."""
        try:
            handle = os.open(name, _READ_FLAGS, dir_fd=folder)
            try:
                data = self._read_whole(handle)
            finally:
                os.close(handle)
        except FileNotFoundError:
            self.skipped.changed += 1
            return None
        except OSError:
            self.skipped.unreadable += 1
            return None
        if data is None or (data.isascii() and 0 not in data):
            return data
        return self._as_utf8(data)

    def must_stop(self) -> bool:
        if self.stopped_by is None and self._deadline.has_passed():
            self.stopped_by = "cancellation" if self._deadline.is_cancelled() else "time"
        return self.stopped_by is not None

    def _walk(
        self, root: Root, folder: int, above: str, prefix: str
    ) -> Generator[Entry, None, None]:
        files, folders = self._list(root, folder, is_top=not above)
        for name in files:
            if self.must_stop():
                return
            path = above + name
            if not prefix or (root.label + path).startswith(prefix):
                yield folder, name, path
        for name in folders:
            path = f"{above}{name}/"
            labelled = root.label + path
            if self.must_stop():
                return
            if not (labelled.startswith(prefix) or prefix.startswith(labelled)):
                continue
            if path.count("/") > self._limits.depth:
                self.is_too_deep = True
                continue
            try:
                inner = os.open(name, _READ_FLAGS | os.O_DIRECTORY, dir_fd=folder)
            except OSError:
                self.skipped.unreadable += 1
                continue
            try:
                yield from self._walk(root, inner, path, prefix)
            finally:
                os.close(inner)

    def _list(self, root: Root, folder: int, is_top: bool) -> tuple[list[str], list[str]]:
        files, folders = [], []
        with os.scandir(folder) as entries:
            for entry in entries:
                self._entries_left -= 1
                if self._entries_left < 0:
                    self.stopped_by = "entries"
                    break
                name = entry.name
                if name[0] == "." or name == "__pycache__" or (is_top and not root.includes(name)):
                    continue
                if not name.isprintable():
                    self.skipped.unreadable += 1
                elif entry.is_file(follow_symlinks=False):
                    files.append(name)
                elif entry.is_dir(follow_symlinks=False):
                    folders.append(name)
        return sorted(files), sorted(folders)

    def _read_whole(self, handle: int) -> bytes | None:
        status = os.fstat(handle)
        size = status.st_size
        if not stat.S_ISREG(status.st_mode):
            self.skipped.not_text += 1
            return None
        if size > self._limits.file_bytes:
            self.skipped.too_big += 1
            return None
        self._bytes_left -= size
        if self._bytes_left < 0:
            self.stopped_by = "bytes"
            return None
        data = os.read(handle, size + 1)  # The extra byte shows that the file has grown.
        if len(data) != size:
            self.skipped.changed += 1
            return None
        return data

    def _as_utf8(self, data: bytes) -> bytes | None:
        try:
            text, _ = decode_bytes(data, "strict")
        except UnicodeDecodeError:
            text = None
        if text is None or "\0" in text:
            self.skipped.not_text += 1
            return None
        return text.encode()
