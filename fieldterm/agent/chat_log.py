"""One chat's append-only log, and the tree that it holds."""

import fcntl
import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.reader import read_records
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.errors import FieldtermError
from fieldterm.files import append_lines, open_to_append


class ChatLog:
    def __init__(self, path: Path, on_change: Callable[[], None]) -> None:
        """Writes nothing: the end of a turn that a crash cut off goes with the next lines."""
        self.path, self._on_change = path, on_change
        self.tree = LogTree(path.parent.parent)
        self.lines: list[r.Record] = []
        self._handle: int | None = None
        if path.is_symlink():
            raise FieldtermError(f"{path} is a link, not part of the document")
        if path.exists():
            self._take(*read_records(Reading(path, lambda key, data: None)))
        self._unwritten = self.tree.closing_records("interrupted")
        if self.tree.header is None:
            project = path.parent.parent.name.encode(errors="replace").decode()
            self._unwritten.insert(
                0, r.Header(r.VERSION, secrets.token_hex(16), project, time.time())
            )
        self._take(*self._unwritten)

    def destination(self) -> tuple[str, str | None, float]:
        """The id, parent and time of the next node."""
        return secrets.token_hex(6), self.tree.head, time.time()

    def append(self, *lines: r.Record, sync: bool = False) -> None:
        """The system has them when this returns; with `sync`, the disk has."""
        data = b"".join(msgspec.json.encode(line) + b"\n" for line in (*self._unwritten, *lines))
        with self.held() as handle:
            append_lines(handle, data, sync)
        self._unwritten = []
        self._take(*lines)
        self._on_change()

    def append_regardless(self, *lines: r.Record) -> None:
        """A turn must end even on a full disk. The lines are then written with the next."""
        try:
            self.append(*lines, sync=True)
        except OSError:
            self._unwritten += lines
            self._take(*lines)
            self._on_change()

    @contextmanager
    def held(self) -> Iterator[int]:
        """The lock tells the archive that an open turn is still going."""
        if self._handle is not None:
            yield self._handle
            return
        self._handle = handle = open_to_append(self.path)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield handle
        finally:
            self._handle = None
            os.close(handle)

    def _take(self, *lines: r.Record) -> None:
        self.lines += lines
        for line in lines:
            self.tree.apply(line)
