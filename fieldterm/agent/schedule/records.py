"""The stored form of a scheduled message: one file for each, in the document's `schedule/`."""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct

from fieldterm.errors import FieldtermError
from fieldterm.files import read_text, write_atomically
from fieldterm.folders import data_folder, make_private
from fieldterm.locks import file_lock
from fieldterm.notebook.locations import schedule_folder

VERSION = 1
MIN_REPEAT_SECONDS = 60
MAX_SECONDS = 366 * 24 * 3600
_LATEST_TIME = 1e11


class Scheduled(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    id: Annotated[str, Meta(pattern=r"\As[0-9a-f]{6}\Z")]
    owner: str
    """The installation that may send it. A document from elsewhere must not start turns here."""
    chat: Annotated[str, Meta(pattern=r"\A[^/\x00]{1,200}\Z")]
    """The key of the chat that scheduled it."""
    box: str = ""
    """The id of the box that the chat, or its parent, belongs to."""
    to: str = ""
    """The address of the recipient. Empty means the chat itself."""
    text: str
    due: Annotated[float, Meta(gt=0, lt=_LATEST_TIME)]
    every: Annotated[int, Meta(ge=MIN_REPEAT_SECONDS, le=MAX_SECONDS)] | None = None
    hops: Annotated[int, Meta(ge=0)] = 0
    from_archive: bool = False

    @property
    def message_id(self) -> str:
        """Each occurrence has its own id, and a chat takes an id once."""
        return f"{self.id}-{self.due:.0f}"

    def next_due(self, now: float) -> float | None:
        """Return the first repeat after now, so that those which were missed are skipped."""
        if self.every is None:
            return None
        missed = max(0, (now - self.due) // self.every)
        return self.due + (missed + 1) * self.every


class Contents(NamedTuple):
    records: list[Scheduled]
    """In the order in which they are due."""
    unreadable: list[str]
    """The names of the files that are damaged, or from a later release."""


class ScheduleStore:
    def __init__(self, document: Path) -> None:
        self._folder = schedule_folder(document)

    def read(self) -> Contents:
        records, unreadable = [], []
        for path in sorted(self._folder.glob("*.json")):
            if record := _read_record(path):
                records.append(record)
            else:
                unreadable.append(path.name)
        return Contents(sorted(records, key=lambda record: record.due), unreadable)

    def new_id(self) -> str:
        while True:
            record_id = f"s{secrets.token_hex(3)}"
            if not self._path(record_id).exists():
                return record_id

    def current(self, record: Scheduled) -> Scheduled | None:
        """Return the record as it is now, or None if it is gone."""
        return _read_record(self._path(record.id))

    def write(self, record: Scheduled) -> None:
        if self._folder.is_symlink():
            raise FieldtermError(f"{self._folder} is a link, not part of the document")
        write_atomically(self._path(record.id), msgspec.json.encode(record))

    def remove(self, record: Scheduled) -> None:
        self._path(record.id).unlink(missing_ok=True)
        with suppress(OSError):  # An engine loads the agent at its start if the folder exists.
            self._folder.rmdir()

    def _path(self, record_id: str) -> Path:
        return self._folder / f"{record_id}.json"


def installation_id() -> str:
    path = make_private(data_folder()) / "installation-id"
    with file_lock(path.with_suffix(".lock")):
        if not path.exists():
            write_atomically(path, secrets.token_hex(16))
        return read_text(path).strip()


def _read_record(path: Path) -> Scheduled | None:
    if not path.is_file():
        return None
    try:
        record = msgspec.json.decode(read_text(path), type=Scheduled)
    except (OSError, FieldtermError, msgspec.DecodeError, RecursionError):
        return None
    return record if record.version <= VERSION and record.id == path.stem else None
