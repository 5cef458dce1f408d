"""Every box's last run, and its files in the document's `outputs/` folder."""

import shutil
from collections.abc import Callable
from pathlib import Path

from fieldterm.blobs import digest_of
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.folders import make_private
from fieldterm.notebook.model import Entry
from fieldterm.notebook.runs.run_record import RunRecord
from fieldterm.provider_keys import provider_keys


class OutputStore:
    def __init__(self, document: Path, on_change: Callable[[str], None]) -> None:
        self._folder, self._on_change = document / "outputs", on_change
        self._records: dict[str, RunRecord] = {}
        self._unsaved: set[str] = set()
        self._passing: set[str] = set()
        self.generation = 0
        """Rises whenever a box's record is replaced or removed."""
        self.secrets = KnownSecrets(provider_keys())
        """Kept out of the document, even if a box prints its environment."""

    def __getitem__(self, box: str) -> RunRecord:
        if box not in self._records:
            self._records[box] = RunRecord.load(self._path(box))
        return self._records[box]

    def begin(self, box: str, digest: str, saved: bool = True) -> RunRecord:
        if not saved:
            self._passing.add(box)
        record = self._records[box] = RunRecord("running", digest)
        self.generation += 1
        self.touch(box)
        return record

    def add(self, box: str, entry: Entry) -> None:
        if box in self._records:  # Not if it was deleted and a thread of it still prints.
            entry.text = self.secrets.hide(entry.text)
            if entry.table:
                entry.table.rows = [list(map(self.secrets.hide, row)) for row in entry.table.rows]
            self._records[box].add(entry)
            self.touch(box)

    def store_picture(self, box: str, data: bytes, suffix: str) -> str:
        path = make_private(self._path(box).parent) / f"{digest_of(data)}{suffix}"
        if not path.exists():
            path.write_bytes(data)
        return str(path)

    def touch(self, box: str) -> None:
        if box not in self._passing:
            self._unsaved.add(box)
            self._on_change(box)

    def discard(self, box: str) -> None:
        self._records.pop(box, None)
        self.generation += 1
        self._unsaved.discard(box)
        if not self._folder.is_symlink():
            shutil.rmtree(self._path(box).parent, ignore_errors=True)

    def save(self) -> None:
        """Write what changed, and remove the pictures that are no longer shown."""
        while self._unsaved:
            box = self._unsaved.pop()
            record, path = self._records[box], self._path(box)
            record.save(path)
            shown = record.images()
            for picture in path.parent.glob(f"{'[0-9a-f]' * 32}.*"):
                if str(picture) not in shown:
                    picture.unlink()

    def _path(self, box: str) -> Path:
        return self._folder / box / "output.json"
