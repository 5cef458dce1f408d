"""Collects chats, images and file records, to write many of them in one transaction."""

import os
import tempfile
from dataclasses import dataclass, field

from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.records import ChatChange, IndexedFile, ResumePoint
from fieldterm.chatlog.text import one_line

_MAX_CHUNK_BYTES = 8 << 20
_MAX_DETAIL_CHARS = 24_000_000
_MAX_IMAGE_BYTES_IN_MEMORY = 8 << 20
_MAX_SKIPS_PER_FILE = 200
_MAX_REASON_CHARS = 300
_MAX_TITLE_CHARS = 200


@dataclass(slots=True)
class FileRecord:
    """What has been learnt about a file while reading it.

    It is written with the file's last chat or after it, so a crash only means reading it again.
    """

    reading: Reading
    signature: str
    reader: str = ""
    chats: set[str] = field(default_factory=set)
    is_whole: bool = True
    """The file was read from start to end, so a chat that was not seen is no longer in it."""
    companions: dict[str, str] = field(default_factory=dict)
    """The signature of each companion, by its path."""
    resume_point: ResumePoint | None = None


class Batch:
    """Writes that are waiting for `commit`. It commits by itself when it has grown large."""

    def __init__(self, archive: Archive) -> None:
        self._store = archive.store
        self._changes: dict[str, ChatChange] = {}
        self._files: list[FileRecord] = []
        self._chunk_bytes = 0
        self._detail_chars = 0
        self._image_file = tempfile.SpooledTemporaryFile(  # noqa: SIM115
            _MAX_IMAGE_BYTES_IN_MEMORY, dir=str(archive.folder)
        )
        self._image_spans: dict[str, tuple[int, int]] = {}
        """The start and the size of each image in `_image_file`, by its key."""
        self._image_error: OSError | None = None

    def close(self) -> None:
        self._image_file.close()

    def has_change_to(self, chat_id: str) -> bool:
        return chat_id in self._changes

    def add_blob(self, key: str, data: bytes) -> None:
        """Hold an image. It is stored only if a stored block turns out to show it."""
        if key in self._image_spans:
            return
        try:
            start = self._image_file.seek(0, os.SEEK_END)
            self._image_spans[key] = start, self._image_file.write(data)
        except OSError as error:  # `commit` raises it. Here, the reader would blame its file.
            self._image_error = error

    def add_change(self, change: ChatChange) -> None:
        self._changes[change.id] = change
        for chunk in change.chunks:
            self._chunk_bytes += chunk.packed.size
            self._detail_chars += sum(len(text) for _, text, _ in chunk.detail or ())
        if self._chunk_bytes > _MAX_CHUNK_BYTES or self._detail_chars > _MAX_DETAIL_CHARS:
            self.commit()

    def add_file(self, record: FileRecord) -> None:
        self._files.append(record)

    def commit(self) -> None:
        if self._image_error:
            raise self._image_error
        if not (self._changes or self._files):
            return
        files = [_indexed_file(record) for record in self._files]
        with self._store.transaction():
            self._store.files.write(files)
            self._store.chats.write(list(self._changes.values()), self._read_image)
        self._changes = {}
        self._files = []
        self._chunk_bytes = 0
        self._detail_chars = 0

    def _read_image(self, key: str) -> bytes | None:
        if key not in self._image_spans:
            return None
        start, size = self._image_spans[key]
        self._image_file.seek(start)
        return self._image_file.read(size)


def _indexed_file(record: FileRecord) -> IndexedFile:
    reading = record.reading
    hints = {mark: one_line(title, _MAX_TITLE_CHARS) for mark, title in reading.title_hints.items()}
    return IndexedFile(
        path=str(reading.path),
        signature=record.signature,
        reader=record.reader,
        companions=record.companions,
        skipped=_shortened_skips(reading.skipped),
        unknown=reading.unknown,
        resume_point=record.resume_point,
        chats=record.chats,
        has_all_chats=record.is_whole,
        lenses=reading.lenses,
        hints_folder=os.path.dirname(reading.hints_beside or reading.path),
        marks=reading.marks,
        title_hints=hints,
    )


def _shortened_skips(reasons: list[str]) -> list[str]:
    kept = [one_line(reason, _MAX_REASON_CHARS) for reason in reasons[:_MAX_SKIPS_PER_FILE]]
    if len(reasons) > _MAX_SKIPS_PER_FILE:
        kept[-1] = f"and {len(reasons) - _MAX_SKIPS_PER_FILE + 1} more damaged parts"
    return kept
