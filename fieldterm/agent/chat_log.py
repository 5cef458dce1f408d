"""One chat's append-only log file, and the tree of messages that it holds."""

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
from fieldterm.locks import wait_for_lock
from fieldterm.logs import logger
from fieldterm.notebook.catalog import document_name
from fieldterm.text import clean_text


class ChatLog:
    """Opening a log writes nothing.

    A new log's header, or the end of a turn that a crash cut off, is written with the next append.
    """

    def __init__(
        self,
        document: Path,
        key: str,
        on_change: Callable[[], None] = lambda: None,
        parent: str = "",
        title: str = "",
    ) -> None:
        self.document = document
        self.path = document / r.FOLDER / f"{key}.jsonl"
        self.tree = LogTree(document)
        self.lines: list[r.Record] = []
        self._on_change = on_change
        self._handle: int | None = None
        if self.path.is_symlink():
            raise FieldtermError(f"{self.path} is a link, not part of the document")
        if self.path.exists():
            self._apply(*read_records(Reading(self.path, lambda key, data: None)))
        self._unwritten = self.tree.closing_records("interrupted")
        if self.tree.header is None:
            project = clean_text(document_name(document))
            header = r.Header(r.VERSION, secrets.token_hex(16), project, time.time(), parent, title)
            self._unwritten.insert(0, header)
        self._apply(*self._unwritten)

    def next_node(self) -> tuple[str, str | None, float]:
        """Return the id, parent and time for a new node under the head."""
        return secrets.token_hex(6), self.tree.head, time.time()

    def append(self, *lines: r.Record, sync: bool = False) -> None:
        """Write records to the file and add them to the tree. `sync` also waits for the disk."""
        data = b"".join(msgspec.json.encode(line) + b"\n" for line in (*self._unwritten, *lines))
        with self.locked() as handle:
            append_lines(handle, data, sync)
        self._unwritten = []
        self._apply(*lines)
        self._on_change()

    def append_or_defer(self, *lines: r.Record, sync: bool = True) -> None:
        """Append records, or keep them for the next append. A turn must end even on a full disk."""
        try:
            self.append(*lines, sync=sync)
        except OSError:
            logger().exception("Could not write to a chat log")
            self._unwritten += lines
            self._apply(*lines)
            self._on_change()

    @contextmanager
    def locked(self) -> Iterator[int]:
        """Keep the file open and locked. The lock tells the indexer that a turn is running."""
        if self._handle is not None:
            yield self._handle
            return
        self._handle = handle = open_to_append(self.path)
        try:
            wait_for_lock(handle)
            yield handle
        finally:
            self._handle = None
            os.close(handle)

    def _apply(self, *lines: r.Record) -> None:
        self.lines += lines
        for line in lines:
            self.tree.apply(line)
