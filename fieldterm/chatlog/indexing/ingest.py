"""Reading source files into the archive."""

import errno
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

import msgspec

from fieldterm.chatlog.indexing.batch import Batch, FileRecord
from fieldterm.chatlog.indexing.scan import RETRY, signature_at
from fieldterm.chatlog.sources import looks_like_chat_file, read_head, readers_for
from fieldterm.chatlog.sources.reader import CannotResumeError, Part, Reading
from fieldterm.chatlog.sources.shared.chat_names import worktree_aliases
from fieldterm.chatlog.store import Archive, chunks
from fieldterm.chatlog.store.database import DamagedArchiveError
from fieldterm.chatlog.store.forget import Forgotten
from fieldterm.chatlog.store.merge import ChatMerger
from fieldterm.chatlog.store.sqlite.chats import ConflictError
from fieldterm.errors import describe

_WHOLLY_CHECKED_BYTES = 32 << 20
_SAMPLE_BYTES = 1 << 16
_PASSING_SQLITE_ERRORS = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR", "SQLITE_CANTOPEN")


def ingest(archive: Archive, paths: list[str], on_bytes: Callable[[int], None]) -> None:
    """`on_bytes` hears how far into the current file the reader is. Raises ConflictError."""
    forgotten = Forgotten(archive)

    def report(done: int) -> None:
        try:
            on_bytes(done)
        except BrokenPipeError:  # Whoever started us is gone, which is no fault of the file.
            raise SystemExit(1) from None

    with closing(Batch(archive)) as batch:
        for path in paths:
            try:
                record = _FileIngest(archive, batch, path, forgotten, report).run(resume=True)
            except CannotResumeError:
                batch.commit()
                record = _FileIngest(archive, batch, path, forgotten, report).run(resume=False)
            batch.add_file(record)
        batch.commit()


class _FileIngest:
    def __init__(
        self,
        archive: Archive,
        batch: Batch,
        path: str,
        forgotten: Forgotten,
        on_bytes: Callable[[int], None],
    ) -> None:
        self._archive, self._batch, self._path, self._forgotten = archive, batch, path, forgotten
        self._reading = Reading(Path(path), batch.add_blob, on_bytes)
        # Taken before reading, so that what is written meanwhile counts as a change.
        self._record = FileRecord(self._reading, signature_at(path))
        self._started_ns = time.time_ns()

    def run(self, resume: bool) -> FileRecord:
        reading, record = self._reading, self._record
        try:
            head = read_head(reading.path)
            if readers := readers_for(reading.path, head):
                record.reader = readers[0].name
                if resume:
                    self._resume()
                self._read(part for reader in readers for part in reader.read(reading))
            elif looks_like_chat_file(reading.path, head):
                reading.skipped.append("not a chat format that fieldterm knows")
        except (CannotResumeError, ConflictError, DamagedArchiveError, sqlite3.Error):
            raise
        except Exception as error:  # Whatever one file does to its reader, the others load.
            if isinstance(error, OSError) and error.errno in (
                errno.ENOSPC,
                errno.EDQUOT,
                errno.EFBIG,
            ):
                raise
            reading.skipped.append(describe(error).removeprefix(f"{self._path}: "))
            record.whole, record.cursor = False, None
            if _may_pass(error):
                record.signature = RETRY + record.signature
        for companion in map(str, reading.companions):
            now = signature_at(companion)
            changed_meanwhile = now and int(now.rpartition(":")[2]) >= self._started_ns
            record.companions[companion] = "changed" if changed_meanwhile else now
        return record

    def _resume(self) -> None:
        row = self._archive.db.execute(
            "SELECT offset, fingerprint, state, skipped, unknown"
            " FROM cursors JOIN files USING (path) WHERE path = ? AND reader = ?",
            (self._path, self._record.reader),
        ).fetchone()
        # A file that changed without growing was rewritten, perhaps between the samples.
        if (
            row
            and os.path.getsize(self._path) > row[0]
            and _fingerprint(self._path, row[0]) == row[1]
        ):
            reading = self._reading
            reading.offset, reading.state = row[0], chunks.decompress(row[2])
            reading.skipped += msgspec.json.decode(row[3])
            reading.unknown.update(msgspec.json.decode(row[4]))
            self._record.whole = False

    def _read(self, parts: Iterable[Part]) -> None:
        reading, record, batch = self._reading, self._record, self._batch
        merges: dict[str, ChatMerger] = {}
        stored_ids: dict[str, str] = {}
        passed_over: set[str] = set()
        is_prefix = False
        for part in parts:
            given_id = part.info.id
            aliases = [*part.info.aliases, *worktree_aliases(part.info)]
            part.info.aliases = tuple(dict.fromkeys(aliases))
            if batch.holds(stored_ids.get(given_id, given_id)):
                batch.commit()
            if given_id not in merges:
                merges[given_id] = ChatMerger(self._archive, part.info, self._path, record.whole)
            merge = merges[given_id] if part.more else merges.pop(given_id)
            if given_id in passed_over or (
                merge.is_new and self._forgotten.covers(merge.id, part.info, part.nodes)
            ):
                passed_over.add(given_id)
                continue
            stored_ids[given_id] = merge.id
            record.chats.add(merge.id)
            batch.add_change(merge.add(part.info, part.nodes, last=not part.more))
            is_prefix = is_prefix or merge.is_prefix
        reading.marks = {stored_ids[c]: m for c, m in reading.marks.items() if c in stored_ids}
        if passed_over:
            reading.title_hints.clear()
        elif is_prefix:  # Reading on from its end would take old lines for new ones.
            reading.marks = {}
        elif reading.offset:  # The state can hold text, so a forgotten chat's is not kept.
            fingerprint = _fingerprint(self._path, reading.offset)
            record.cursor = reading.offset, fingerprint, chunks.compress(reading.state)
        reading.state = b""


def _may_pass(error: BaseException | None) -> bool:
    """Whether the machine caused this error, and not the file's content."""
    while error is not None:
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno):
            return True
        if getattr(error, "sqlite_errorname", "").startswith(_PASSING_SQLITE_ERRORS):
            return True
        error = error.__cause__ or error.__context__
    return False


def _fingerprint(path: str, size: int) -> int:
    """A checksum of the file's first `size` bytes; of a huge file, of evenly spread samples."""
    step = max(_SAMPLE_BYTES, size // (_WHOLLY_CHECKED_BYTES // _SAMPLE_BYTES))
    starts = list(range(0, size, step))
    if step > _SAMPLE_BYTES:
        starts.append(size - _SAMPLE_BYTES)
    checksum = length = 0
    with open(path, "rb", buffering=0) as file:
        for start in starts:
            file.seek(start)
            data = file.read(min(_SAMPLE_BYTES, size - start))
            checksum, length = zlib.crc32(data, checksum), length + len(data)
    return length << 32 | checksum
