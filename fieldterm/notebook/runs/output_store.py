"""Holds the last run of every box, and saves it in the document's `outputs/` folder."""

import shutil
from collections.abc import Callable
from pathlib import Path

from fieldterm.blobs import digest_of
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.folders import make_private
from fieldterm.notebook.model import Entry, Table, TablePage
from fieldterm.notebook.runs.run_record import RunRecord
from fieldterm.provider_keys import provider_keys

_PICTURE_GLOB = "[0-9a-f]" * 32 + ".*"


class OutputStore:
    """`store[box]` is the record of the box's last run, which is loaded on first use."""

    def __init__(self, document: Path, on_change: Callable[[str], None]) -> None:
        self._folder = document / "outputs"
        self._on_change = on_change
        self._records: dict[str, RunRecord] = {}
        self._unsaved: set[str] = set()
        self._temporary: set[str] = set()
        self.generation = 0
        """Rises whenever a box's record is replaced or removed."""
        self.secrets = KnownSecrets(provider_keys())
        """These are hidden in all output, so a box that prints its environment saves no key."""

    def __getitem__(self, box: str) -> RunRecord:
        if box not in self._records:
            self._records[box] = RunRecord.load(self._path(box))
        return self._records[box]

    def begin(self, box: str, digest: str, saved: bool = True) -> RunRecord:
        """Start the record of a new run. If not `saved`, it is neither written nor announced."""
        if not saved:
            self._temporary.add(box)
        record = RunRecord("running", digest)
        self._records[box] = record
        self.generation += 1
        self.mark_changed(box)
        return record

    def add(self, box: str, entry: Entry) -> None:
        if box not in self._records:
            return  # The box was deleted, but one of its threads is still printing.
        entry.text = self.secrets.hide(entry.text)
        if failure := entry.failure:
            failure.message = self.secrets.hide(failure.message)
            for frame in failure.frames:
                frame.code = self.secrets.hide(frame.code)
        if entry.table:
            self.hide_secrets(entry.table)
        self._records[box].add(entry)
        self.mark_changed(box)

    def hide_secrets(self, table: Table | TablePage) -> None:
        table.columns = list(map(self.secrets.hide, table.columns))
        table.rows = [list(map(self.secrets.hide, row)) for row in table.rows]

    def store_picture(self, box: str, data: bytes, suffix: str) -> str:
        """Write a picture beside the box's output, and return its path."""
        path = make_private(self._path(box).parent) / f"{digest_of(data)}{suffix}"
        if not path.exists():
            path.write_bytes(data)
        return str(path)

    def mark_changed(self, box: str) -> None:
        if box not in self._temporary:
            self._unsaved.add(box)
            self._on_change(box)

    def discard(self, box: str) -> None:
        """Forget a box's output, and delete its files."""
        self._records.pop(box, None)
        self.generation += 1
        self._unsaved.discard(box)
        if not self._folder.is_symlink():
            shutil.rmtree(self._path(box).parent, ignore_errors=True)

    def save(self) -> None:
        """Write the records that changed, and delete the pictures that they no longer show."""
        while self._unsaved:
            box = self._unsaved.pop()
            record, path = self._records[box], self._path(box)
            record.save(path)
            in_use = record.images()
            for picture in path.parent.glob(_PICTURE_GLOB):
                if str(picture) not in in_use:
                    picture.unlink()

    def _path(self, box: str) -> Path:
        return self._folder / box / "output.json"
