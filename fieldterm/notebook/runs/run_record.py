"""The record of one run of a box: its state and its output, kept within a size limit."""

import itertools
import time
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fieldterm.files import write_atomically
from fieldterm.notebook.model import BUSY_STATES, BoxState, Entry, Output

VERSION = 1
# Past either limit, entries are dropped from the middle. The head and the end are kept.
MAX_CHARS = 1_000_000
MAX_ENTRIES = 1000
_HEAD_CHARS = 100_000
_HEAD_ENTRIES = 100
_MAX_STREAM_ENTRY_CHARS = 8000
_MAX_OTHER_ENTRY_CHARS = 200_000
# Counting from the clock keeps the numbers above any that a client got from an earlier engine.
_versions = itertools.count(time.time_ns() // 1000)


class _SavedRun(Struct):
    state: BoxState
    digest: str
    seconds: float
    entries: list[Entry]
    dropped_chars: int
    version: int = VERSION


class RunRecord:
    """Each change to an entry gets a new version, so a client can ask for only what is new."""

    def __init__(self, state: BoxState = "idle", digest: str = "") -> None:
        self.state: BoxState = state
        self.digest = digest
        """The digest of the code that ran."""
        self.seconds = 0.0
        self.ancestry: int | None = None
        """The fingerprint of the box's `Lineage` when it ran. None once that kernel has ended."""
        self.run = next(_versions)
        self.version = self.run
        self._entries: dict[int, Entry] = {}
        self._entry_versions: dict[int, int] = {}
        self._channel_numbers: dict[str, int] = {}
        self._last_number = 0
        self._chars = 0
        self._dropped_chars = 0

    def add(self, entry: Entry) -> None:
        if entry.kind in ("stdout", "stderr"):
            self._add_stream_text(entry)
        else:
            self._add_whole_entry(entry)
        self._trim()

    def read(self, after: int = 0) -> Output:
        """Return the output, with only the entries that changed after the version `after`."""
        changed = [
            entry for number, entry in self._entries.items() if self._entry_versions[number] > after
        ]
        return Output(self.run, self.version, changed, list(self._entries), self._dropped_chars)

    def images(self) -> set[str]:
        return {entry.image for entry in self._entries.values() if entry.image}

    def save(self, path: Path) -> None:
        # Only a picture's file name is saved, so that the document can be moved.
        entries = [replace(entry, image=Path(entry.image).name) for entry in self._entries.values()]
        saved = _SavedRun(self.state, self.digest, self.seconds, entries, self._dropped_chars)
        write_atomically(path, msgspec.json.encode(saved))

    @classmethod
    def load(cls, path: Path) -> "RunRecord":
        """Read a saved run. Output can be made again, so an unreadable file counts as no run."""
        try:
            saved = msgspec.json.decode(path.read_bytes(), type=_SavedRun)
        except (OSError, ValueError, msgspec.DecodeError):
            return cls()
        record = cls(saved.state, saved.digest)
        record.seconds = saved.seconds
        record._dropped_chars = saved.dropped_chars
        for entry in saved.entries:
            if entry.image:
                entry.image = str(path.with_name(Path(entry.image).name))
            record._put(entry)
        if record.state in BUSY_STATES:
            record.state = "interrupted"
            record.add(Entry("note", "The engine stopped while this was running."))
        return record

    def _add_whole_entry(self, entry: Entry) -> None:
        excess = len(entry.text) - _MAX_OTHER_ENTRY_CHARS
        if excess > 0:
            text = f"{entry.text[:_MAX_OTHER_ENTRY_CHARS]}\n… {excess:,} more characters"
            entry = replace(entry, text=text)
        number = self._channel_numbers.get(entry.channel, 0)
        if number not in self._entries:
            number = self._last_number + 1
        self._put(replace(entry, number=number))

    def _add_stream_text(self, entry: Entry) -> None:
        """Append text to the last entry if it has room, and put the rest in new entries."""
        existing = self._text_to_extend(entry.kind)
        text = existing + entry.text
        number = self._last_number if existing else self._last_number + 1
        start = 0
        while start < len(text):
            end = start + _MAX_STREAM_ENTRY_CHARS
            if end < len(text):
                # Split after a line if possible, but never inside text that a client has seen.
                newline = text.rfind("\n", max(start, len(existing)), end)
                if newline != -1:
                    end = newline + 1
            self._put(Entry(entry.kind, text[start:end], number=number))
            start = end
            number += 1

    def _text_to_extend(self, kind: str) -> str:
        """Return the last entry's text if more of this stream may be added to it, else ""."""
        last = self._entries.get(self._last_number)
        if last is None or last.kind != kind:
            return ""
        limit = _MAX_STREAM_ENTRY_CHARS
        if last.text.endswith("\n"):
            limit //= 2  # The end of a line is a good place to start a new entry.
        return last.text if len(last.text) < limit else ""

    def _put(self, entry: Entry) -> None:
        """Store an entry under its number, in place of any that has that number."""
        if old := self._entries.get(entry.number):
            self._chars -= _size(old)
        self.version = next(_versions)
        self._entries[entry.number] = entry
        self._entry_versions[entry.number] = self.version
        self._chars += _size(entry)
        self._last_number = max(self._last_number, entry.number)
        if entry.channel:
            self._channel_numbers[entry.channel] = entry.number

    def _trim(self) -> None:
        """Drop the oldest entries after the head until the output fits. The last one stays."""
        if self._fits():
            return
        chars_so_far = 0
        for index, entry in enumerate(list(self._entries.values())[:-1]):
            chars_so_far += _size(entry)
            if chars_so_far > _HEAD_CHARS or index >= _HEAD_ENTRIES:
                self._drop(entry)
                if self._fits(0.9):  # With room to spare, so that not every new entry trims.
                    return

    def _fits(self, fraction: float = 1.0) -> bool:
        return self._chars <= fraction * MAX_CHARS and len(self._entries) <= fraction * MAX_ENTRIES

    def _drop(self, entry: Entry) -> None:
        del self._entries[entry.number]
        del self._entry_versions[entry.number]
        self._channel_numbers.pop(entry.channel, None)
        self._chars -= _size(entry)
        self._dropped_chars += len(entry.text)


def _size(entry: Entry) -> int:
    size = len(entry.text)
    if data := entry.table or entry.chart or entry.failure:
        size += len(msgspec.json.encode(data))
    return size
