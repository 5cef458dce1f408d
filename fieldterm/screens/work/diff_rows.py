"""Divides a chat's diff into rows, and finds the edit that made a row."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.diffs import FileDiff, branch_work, file_diffs
from fieldterm.chatlog.diffs.files import EditPlace
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.work.model import Hunk
from fieldterm.screens.widgets.diff_lines import DiffLine, number_width, numbered_lines

_HUNK_HEADER = re.compile(r"@@(?: -(\d+),\d+ \+(\d+),\d+ @@)?")
_NOTES = {"new file ": "new", "deleted file ": "deleted", "rename from ": "moved"}


class FileSection(NamedTuple):
    diff: FileDiff
    note: str
    """What happened to the file as a whole, such as "new"."""
    digits: int
    first_row: int


class DiffRow(NamedTuple):
    """A line of a hunk. Other rows are a file's heading, and the gaps before files and hunks."""

    file: int
    """An index into `ChatDiff.files`."""
    line: DiffLine | None = None
    hunk: Hunk | None = None
    """In a gap, the hunk that follows. It is None in the gap before a file."""
    is_heading: bool = False
    starts_patch: bool = False
    """True in the gap before edits that could not be joined to the earlier ones."""


class ChatDiff:
    """A chat's whole change. Making one is slow, so do it in a thread."""

    def __init__(self, archive: Archive, chat: Chat) -> None:
        self.info = chat.info
        self.files: list[FileSection] = []
        self.rows: list[DiffRow] = []
        self.hunk_rows: list[int] = []
        """The index of the first changed line of each hunk."""
        work = branch_work(archive, chat)
        self._edits = {EditPlace(done.chat.id, done.address): done.work.edits for done in work}
        for diff in sorted(file_diffs(work), key=lambda diff: not diff.in_repository):
            self._add_file(diff)

    def edit_of(self, index: int) -> EditPlace:
        """Return the last edit that changed a row's line, or else the changed line nearest to it.

        Among edits that changed an equal line, the one that has most of the row's hunk is chosen.
        """
        row = self.rows[index]
        places = self.files[row.file].diff.edits
        if row.hunk is None:
            return places[-1]
        line = self._nearest_change(index)
        hunk_lines = set(row.hunk.lines)

        def likeness(place: EditPlace) -> tuple[bool, int]:
            hunks = [hunk for edit in self._edits[place] for hunk in edit.hunks]
            lines = {text for hunk in hunks for text in hunk.lines}
            return line in lines, len(lines & hunk_lines)

        return max(reversed(places), key=likeness)

    def _nearest_change(self, index: int) -> str:
        hunk = self.rows[index].hunk
        assert hunk is not None
        for distance in range(len(hunk.lines) + 1):
            for near in (index + distance, index - distance):
                row = self.rows[max(0, min(near, len(self.rows) - 1))]
                if row.hunk is hunk and row.line and row.line.mark != " ":
                    return row.line.mark + row.line.text
        return ""

    def _add_file(self, diff: FileDiff) -> None:
        file = len(self.files)
        # Every line of a hunk starts with a mark, so none can be taken for a header.
        patches = [list(_parse_hunks(patch)) for patch in diff.text.split("\ndiff --git ")]
        hunks = [hunk for patch in patches for hunk in patch]
        if self.rows:
            self.rows.append(DiffRow(file))
        self.files.append(FileSection(diff, _note(diff), number_width(hunks), len(self.rows)))
        self.rows.append(DiffRow(file, is_heading=True))
        for patch in patches:
            for index, hunk in enumerate(patch):
                if hunk is not hunks[0]:
                    self.rows.append(DiffRow(file, hunk=hunk, starts_patch=index == 0))
                self._add_hunk(file, hunk)

    def _add_hunk(self, file: int, hunk: Hunk) -> None:
        changes = (offset for offset, line in enumerate(hunk.lines) if line[:1] != " ")
        self.hunk_rows.append(len(self.rows) + next(changes, 0))
        self.rows += [DiffRow(file, line, hunk) for line in numbered_lines(hunk)]


def _parse_hunks(patch: str) -> Iterator[Hunk]:
    for hunk_text in patch.removesuffix("\n").split("\n@@")[1:]:
        header, *lines = f"@@{hunk_text}".split("\n")
        numbers = _HUNK_HEADER.match(header)
        assert numbers is not None
        yield Hunk(tuple(lines), int(numbers[1] or 0), int(numbers[2] or 0))


def _note(diff: FileDiff) -> str:
    if not diff.text:
        return "changed, and changed back"
    second_line = diff.text.split("\n", 2)[1]
    notes = [note for start, note in _NOTES.items() if second_line.startswith(start)]
    if not diff.is_net and len(diff.edits) > 1:
        notes.append("edit by edit")
    return ", ".join(notes)
