"""A file of JSON lines in a document's `logs/` folder, which keeps only its latest records."""

import os
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from fieldterm.files import append_line
from fieldterm.logs import logger

MAX_BYTES = 1 << 20
Record = TypeVar("Record")


class Journal(Generic[Record]):
    """A full file is renamed, in place of the one before it."""

    def __init__(self, document: Path, name: str, kind: type[Record]) -> None:
        self._path = document / "logs" / f"{name}.jsonl"
        self._older_path = self._path.with_suffix(".1.jsonl")
        self._kind = kind

    def append(self, record: Record) -> None:
        if self._path.parent.is_symlink():  # A document may come from anyone.
            return
        try:
            if self._path.exists() and self._path.stat().st_size > MAX_BYTES:
                os.replace(self._path, self._older_path)
            append_line(self._path, msgspec.json.encode(record))
        except OSError as error:  # A full disk must not fail the run that is being recorded.
            logger().warning("A journal could not be written: %s", type(error).__name__)

    def read(self) -> list[Record]:
        """Return the records, oldest first."""
        records = []
        for path in (self._older_path, self._path):
            if path.is_symlink() or path.parent.is_symlink() or not path.is_file():
                continue
            for line in path.read_bytes().splitlines():
                try:
                    records.append(msgspec.json.decode(line, type=self._kind))
                except (ValueError, msgspec.DecodeError, RecursionError):
                    continue  # A crash cut this line off.
        return records
