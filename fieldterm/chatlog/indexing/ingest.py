"""Reads source files with their readers, and merges their chats into the archive."""

import errno
import os
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path

from fieldterm.chatlog.indexing.batch import Batch, FileRecord
from fieldterm.chatlog.indexing.scan import RETRY_PREFIX, changed_since, signature_at
from fieldterm.chatlog.sources import looks_like_chat_file, read_head, readers_for
from fieldterm.chatlog.sources.reader import CannotResumeError, Part, Reading
from fieldterm.chatlog.sources.shared.chat_names import worktree_aliases
from fieldterm.chatlog.store import Archive, StoreError, chunks
from fieldterm.chatlog.store.forget import ForgottenChats
from fieldterm.chatlog.store.merge import ChatMerger
from fieldterm.chatlog.store.records import Depth, ResumePoint
from fieldterm.errors import FieldtermError, describe
from fieldterm.logs import logger

_MAX_CHECKSUM_BYTES = 32 << 20
_SAMPLE_BYTES = 1 << 16
_HUGE_FILE_BYTES = 128 << 20
_HUGE_FILE_SAMPLE_BYTES = 1 << 12
"""Two checksums are taken for each new line, and no affordable one covers much of a huge file."""
_DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Some sources are other programs' SQLite databases.
_TEMPORARY_SQLITE_ERRORS = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR", "SQLITE_CANTOPEN")


def ingest(
    archive: Archive, paths: list[str], on_bytes: Callable[[int], None], depth: Depth = "work"
) -> None:
    """Read these files into the archive. Raises ConflictError.

    `on_bytes` is told how far into the current file the reader is.
    """
    forgotten = ForgottenChats(archive)

    def report_bytes(done: int) -> None:
        try:
            on_bytes(done)
        except BrokenPipeError:  # The process that started us is gone. The file is not to blame.
            raise SystemExit(1) from None

    with closing(Batch(archive)) as batch:
        for path in paths:
            attempt = partial(_FileIngest, archive, batch, path, forgotten, report_bytes, depth)
            try:
                record = attempt().run(resume=True)
            except CannotResumeError:
                batch.commit()
                record = attempt().run(resume=False)
            batch.add_file(record)
        batch.commit()


class _FileIngest:
    """One attempt to read one file into a batch."""

    def __init__(
        self,
        archive: Archive,
        batch: Batch,
        path: str,
        forgotten: ForgottenChats,
        on_bytes: Callable[[int], None],
        depth: Depth,
    ) -> None:
        self._depth = depth
        self._archive = archive
        self._batch = batch
        self._path = path
        self._forgotten = forgotten
        self._reading = Reading(Path(path), batch.add_blob, on_bytes)
        # The signature is taken before reading, so that text written meanwhile counts as a change.
        self._record = FileRecord(self._reading, signature_at(path))
        self._started_ns = time.time_ns()

    def run(self, resume: bool) -> FileRecord:
        """With `resume`, a log that has only grown is read from where its last reading stopped."""
        try:
            self._read(resume)
        except (CannotResumeError, StoreError):
            raise
        except Exception as error:  # Whatever one file does to its reader, the others still load.
            if isinstance(error, OSError) and error.errno in _DISK_FULL_ERRORS:
                raise
            self._record_failure(error)
        self._record_companions()
        return self._record

    def _read(self, resume: bool) -> None:
        reading = self._reading
        head = read_head(reading.path)
        if readers := readers_for(reading.path, head):
            self._record.reader = readers[0].name
            if resume:
                self._resume_if_only_grown()
            self._merge(part for reader in readers for part in reader.read(reading))
        elif looks_like_chat_file(reading.path, head):
            reading.skipped.append("not a chat format that fieldterm knows")

    def _resume_if_only_grown(self) -> None:
        earlier = self._archive.store.files.earlier_reading(self._path, self._record.reader)
        if earlier is None:
            return
        point = earlier.resume_point
        # A file that changed without growing was rewritten, perhaps where no checksum looks.
        if os.path.getsize(self._path) <= point.offset:
            return
        if _checksum(self._path, point.offset) != point.checksum:
            return
        self._reading.offset = point.offset
        self._reading.state = chunks.decompress(point.state)
        self._reading.skipped += earlier.skipped
        self._reading.unknown.update(earlier.unknown)
        self._record.is_whole = False

    def _merge(self, parts: Iterable[Part]) -> None:
        """Merge each part into its chat. Parts name a chat by the id that its reader gave it."""
        mergers: dict[str, ChatMerger] = {}
        stored_ids: dict[str, str] = {}
        forgotten_ids: set[str] = set()
        is_prefix = False
        for part in parts:
            info = part.info
            info.aliases = tuple(dict.fromkeys([*info.aliases, *worktree_aliases(info)]))
            if self._batch.has_change_to(stored_ids.get(info.id, info.id)):
                self._batch.commit()
            if info.id not in mergers:
                whole = self._record.is_whole
                mergers[info.id] = ChatMerger(self._archive, info, self._path, whole, self._depth)
            merger = mergers[info.id] if part.more else mergers.pop(info.id)
            if merger.is_new and self._forgotten.includes(merger.id, info, part.nodes):
                forgotten_ids.add(info.id)
            if info.id in forgotten_ids:
                continue
            stored_ids[info.id] = merger.id
            self._record.chats.add(merger.id)
            self._batch.add_change(merger.add(info, part.nodes, last=not part.more))
            is_prefix = is_prefix or merger.is_prefix
        self._finish(stored_ids, has_forgotten_chat=bool(forgotten_ids), is_prefix=is_prefix)

    def _finish(
        self, stored_ids: dict[str, str], *, has_forgotten_chat: bool, is_prefix: bool
    ) -> None:
        """Decide what to keep of the reading's marks, title hints and state."""
        reading = self._reading
        reading.marks = {
            stored_ids[chat_id]: marks
            for chat_id, marks in reading.marks.items()
            if chat_id in stored_ids
        }
        if has_forgotten_chat:  # Its text may be in the hints and in the state, so keep neither.
            reading.title_hints.clear()
        elif is_prefix:  # Resuming from the end of an old copy would take old lines for new ones.
            reading.marks = {}
        elif reading.offset:
            checksum = _checksum(self._path, reading.offset)
            state = chunks.compress(reading.state)
            self._record.resume_point = ResumePoint(reading.offset, checksum, state)
        reading.state = b""

    def _record_failure(self, error: Exception) -> None:
        if not isinstance(error, FieldtermError):
            logger().error("A reader failed, and the rest of its file was skipped", exc_info=error)
        self._reading.skipped.append(describe(error).removeprefix(f"{self._path}: "))
        self._record.is_whole = False
        self._record.resume_point = None
        if _is_temporary(error):
            self._record.signature = RETRY_PREFIX + self._record.signature

    def _record_companions(self) -> None:
        for companion in map(str, self._reading.companions):
            signature = signature_at(companion)
            if signature and changed_since(signature, self._started_ns):
                signature = "changed"  # This matches no file, so the next scan reads it again.
            self._record.companions[companion] = signature


def _is_temporary(error: BaseException | None) -> bool:
    """Whether the machine caused this error, and not the file's content."""
    while error is not None:
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno):
            return True
        if getattr(error, "sqlite_errorname", "").startswith(_TEMPORARY_SQLITE_ERRORS):
            return True
        error = error.__cause__ or error.__context__
    return False


def _checksum(path: str, size: int) -> int:
    """A checksum of the file's first `size` bytes. A huge file is sampled at even steps."""
    max_samples = _MAX_CHECKSUM_BYTES // _SAMPLE_BYTES
    step = max(_SAMPLE_BYTES, size // max_samples)
    starts = list(range(0, size, step))
    if step > _SAMPLE_BYTES:
        starts.append(size - _SAMPLE_BYTES)
    sample_bytes = _HUGE_FILE_SAMPLE_BYTES if size > _HUGE_FILE_BYTES else _SAMPLE_BYTES
    crc = 0
    bytes_read = 0
    with open(path, "rb", buffering=0) as file:
        for start in starts:
            file.seek(start)
            is_last = start == starts[-1]
            sample = file.read(min(_SAMPLE_BYTES if is_last else sample_bytes, size - start))
            crc = zlib.crc32(sample, crc)
            bytes_read += len(sample)
    return bytes_read << 32 | crc
