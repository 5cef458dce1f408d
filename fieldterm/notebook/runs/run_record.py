"""A box's last run: how it ended and what it put out, bounded, and saved for the next opening."""

import itertools
import time
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fieldterm.files import write_atomically
from fieldterm.notebook.model import BUSY_STATES, BoxState, Entry, Output

VERSION = 1
# A flood keeps its beginning and its end.
MAX_CHARS, HEAD_CHARS = 1_000_000, 100_000
MAX_ENTRIES, HEAD_ENTRIES = 1000, 100
_STREAM_ENTRY_CHARS = 8000
_LONGEST_ENTRY = 200_000
# From the clock, so that a client that knew an earlier engine never mistakes new for old.
_versions = itertools.count(time.time_ns() // 1000)


class _Saved(Struct):
    state: BoxState
    digest: str
    seconds: float
    entries: list[Entry]
    dropped_chars: int
    version: int = VERSION


class RunRecord:
    def __init__(self, state: BoxState = "idle", digest: str = "") -> None:
        self.state: BoxState = state
        self.digest = digest
        """Of the code that ran."""
        self.seconds = 0.0
        self.ancestry: int | None = None
        """The fingerprint of the lineage that this run saw; None once the kernel has gone."""
        self.run = self.version = next(_versions)
        self._entries: dict[int, tuple[Entry, int]] = {}
        self._channels: dict[str, int] = {}
        self._last = self._chars = self._dropped_chars = 0

    def add(self, entry: Entry) -> None:
        if entry.kind in ("stdout", "stderr"):
            self._add_to_stream(entry)
        else:
            if (extra := len(entry.text) - _LONGEST_ENTRY) > 0:
                cut = f"{entry.text[:_LONGEST_ENTRY]}\n… {extra:,} more characters"
                entry = replace(entry, text=cut)
            number = self._channels.get(entry.channel, 0)
            self._put(replace(entry, number=number if number in self._entries else self._last + 1))
        self._trim()

    def read(self, after: int = 0) -> Output:
        changed = [entry for entry, version in self._entries.values() if version > after]
        return Output(self.run, self.version, changed, list(self._entries), self._dropped_chars)

    def images(self) -> set[str]:
        return {entry.image for entry, _ in self._entries.values() if entry.image}

    def save(self, path: Path) -> None:
        entries = [replace(e, image=Path(e.image).name) for e, _ in self._entries.values()]
        saved = _Saved(self.state, self.digest, self.seconds, entries, self._dropped_chars)
        write_atomically(path, msgspec.json.encode(saved))

    @classmethod
    def load(cls, path: Path) -> "RunRecord":
        """Output can be made again, so a file that cannot be read is as good as none."""
        try:
            saved = msgspec.json.decode(path.read_bytes(), type=_Saved)
        except (OSError, ValueError, msgspec.DecodeError):
            return cls()
        record = cls(saved.state, saved.digest)
        record.seconds, record._dropped_chars = saved.seconds, saved.dropped_chars
        for entry in saved.entries:
            image = entry.image and str(path.with_name(Path(entry.image).name))
            record._put(replace(entry, image=image))
        if record.state in BUSY_STATES:
            record.state = "interrupted"
            record.add(Entry("note", "The engine stopped while this was running."))
        return record

    def _add_to_stream(self, entry: Entry) -> None:
        text, number = entry.text, self._last + 1
        last = self._entries.get(self._last)
        begun = last[0].text if last and last[0].kind == entry.kind else ""
        room = _STREAM_ENTRY_CHARS // (2 if begun.endswith("\n") else 1)
        joined = len(begun) if len(begun) < room else 0
        if joined:
            text, number = begun + text, self._last
        at = 0
        while at < len(text):
            end = at + _STREAM_ENTRY_CHARS
            if end < len(text):  # Entries end with a line, unless one line fills them.
                end = text.rfind("\n", max(at, joined), end) + 1 or end
            self._put(Entry(entry.kind, text[at:end], number=number))
            at, number = end, number + 1

    def _put(self, entry: Entry) -> None:
        if old := self._entries.get(entry.number):
            self._chars -= _size(old[0])
        self.version = next(_versions)
        self._entries[entry.number] = entry, self.version
        self._chars += _size(entry)
        self._last = max(self._last, entry.number)
        if entry.channel:
            self._channels[entry.channel] = entry.number

    def _trim(self) -> None:
        if self._chars <= MAX_CHARS and len(self._entries) <= MAX_ENTRIES:
            return
        head, numbers = 0, list(self._entries)[:-1]
        for place, number in enumerate(numbers):
            entry = self._entries[number][0]
            head += _size(entry)
            if head > HEAD_CHARS or place >= HEAD_ENTRIES:
                del self._entries[number]
                self._channels.pop(entry.channel, None)
                self._chars -= _size(entry)
                self._dropped_chars += len(entry.text)
                # With room to spare, so that a flood is not trimmed at every entry.
                if self._chars <= 0.9 * MAX_CHARS and len(self._entries) <= 0.9 * MAX_ENTRIES:
                    return


def _size(entry: Entry) -> int:
    rich = entry.table or entry.chart
    return len(entry.text) + (len(msgspec.json.encode(rich)) if rich else 0)
