"""Matching changed lines against the edits of chats.

Most commits are made by hand, and many are squashed or rebased, so content decides. Time only
weighs a match: a squashed commit keeps the date of its first part, and holds later edits too.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from fieldterm.chatlog.attribution.git import FileChange
from fieldterm.chatlog.store.work_records import StoredEdit, file_name, line_hash

HOUR = 3600
# A line's weight is 1 at this length, not counting white space. The thresholds are in that unit.
_FULL_WEIGHT_LENGTH = 40
_PUNCTUATION_WEIGHT = 0.01
# A line that is both added and removed was only moved or indented. Someone wrote it earlier.
_MOVED_LINE_FACTOR = 0.1
_RECENT_HOURS = 3
_MIN_RECENT_WEIGHT = 0.5
_MIN_RECENT_SHARE = 0.1
_MIN_DISTANT_WEIGHT = 0.75
_MIN_DISTANT_SHARE = 0.25
_MIN_KEPT_WEIGHT = 1.0
_MIN_KEPT_SHARE = 0.5
_NOISE_WEIGHT = 0.15
# An edit counts as kept if the change holds this share of the edit's own lines.
_KEPT_EDIT_SHARE = 0.6


class Period(NamedTuple):
    """When a change was made: for a commit, from its author's date to its committer's."""

    start: float
    end: float

    def hours_from(self, time: float) -> float:
        """How far a time lies outside the period."""
        return max(self.start - time, time - self.end, 0) / HOUR

    def closeness(self, time: float) -> float:
        """The weight of an edit at this time. Old work may be committed late, but not early."""
        hours = self.hours_from(time)
        if time > self.end:
            return 1 / (1 + (hours / 24) ** 2)
        return 0.5 + 0.5 / (1 + hours / 12)


class ChangedLine(NamedTuple):
    path: str
    is_added: bool
    hash: int


class EditMatch(Struct):
    """An edit, with those lines of a change that it also has."""

    edit: StoredEdit
    lines: set[ChangedLine]
    is_kept: bool
    """True if most of the edit is in the change, so the two do not just share common lines."""


class ChatMatch(Struct):
    """The edits of a top-level chat and its sub-agents that account for part of a change."""

    chat: str
    matches: list[EditMatch]
    lines: set[ChangedLine]


def line_weight(text: str) -> float:
    """How unlikely it is that two people write this line independently, from 0 to 1."""
    if is_punctuation(text):
        return _PUNCTUATION_WEIGHT
    return min(len("".join(text.split())) / _FULL_WEIGHT_LENGTH, 1)


def is_punctuation(text: str) -> bool:
    """Whether the line is blank, or holds only such things as braces."""
    return not any(map(str.isalnum, text))


def may_be_edit_of(edit: StoredEdit, path: str) -> bool:
    """Whether the edit's path ends with this one. A chat may not show where a repository begins."""
    return f"/{edit.full_path or edit.path}".endswith(f"/{path}")


def changed_lines(files: Iterable[FileChange]) -> list[tuple[ChangedLine, str]]:
    """Each line that was added or removed, with its text."""
    return [
        (ChangedLine(file.path, is_added, line_hash(text)), text)
        for file in files
        for is_added, texts in ((True, file.added), (False, file.removed))
        for text in texts
    ]


class Matcher:
    """Finds the chats whose edits account for one change."""

    def __init__(self, files: Sequence[FileChange], period: Period) -> None:
        self._period = period
        self._files_by_name: dict[str, list[FileChange]] = {}
        for file in files:
            for name in {file_name(file.path), file_name(file.old_path)}:
                self._files_by_name.setdefault(name, []).append(file)
        self._weights = {line: line_weight(text) for line, text in changed_lines(files)}
        for line in self._weights:
            if line._replace(is_added=not line.is_added) in self._weights:
                self._weights[line] *= _MOVED_LINE_FACTOR
        self._total = sum(self._weights.values())
        self._hashes: dict[tuple[str, bool], set[int]] = {}
        for line in self._weights:
            self._hashes.setdefault((line.path, line.is_added), set()).add(line.hash)

    def chats(
        self, edits: Iterable[StoredEdit], top_level: Callable[[str], str]
    ) -> list[ChatMatch]:
        """The best chat, then the best for the lines that are left, and so on."""
        by_chat: dict[str, list[EditMatch]] = {}
        for edit in edits:
            for file in self._files_of(edit):
                match = self._match(edit, file.path)
                if match.lines:
                    by_chat.setdefault(top_level(edit.chat), []).append(match)
        found = []
        unexplained = set(self._weights)
        while by_chat := {
            chat: matches
            for chat, matches in by_chat.items()
            if self._is_convincing(matches, unexplained)
        }:
            best = max(by_chat, key=lambda chat: self.score(by_chat[chat], unexplained))
            matches = by_chat.pop(best)
            lines = unexplained & set().union(*(match.lines for match in matches))
            found.append(ChatMatch(best, matches, lines))
            unexplained -= lines
        return found

    def _match(self, edit: StoredEdit, path: str) -> EditMatch:
        """Compare an edit with what changed in one file."""
        lines: set[ChangedLine] = set()
        edit_size = 0
        for is_added, hashes in ((True, edit.added), (False, edit.removed)):
            if wanted := self._hashes.get((path, is_added)):
                shared = wanted.intersection(hashes)
                lines.update(ChangedLine(path, is_added, line) for line in shared)
            if wanted or is_added:  # Blame knows no removed lines, so their absence says nothing.
                edit_size += len(set(hashes))
        return EditMatch(edit, lines, is_kept=len(lines) >= _KEPT_EDIT_SHARE * edit_size)

    def has_words(self, lines: Iterable[ChangedLine]) -> bool:
        return any(self._weights[line] > _PUNCTUATION_WEIGHT for line in lines)

    def _files_of(self, edit: StoredEdit) -> list[FileChange]:
        return [
            file
            for file in self._files_by_name.get(file_name(edit.path), ())
            if may_be_edit_of(edit, file.path) or may_be_edit_of(edit, file.old_path)
        ]

    def score(self, matches: Iterable[EditMatch], among: set[ChangedLine]) -> float:
        """The weight of the matched lines, each reduced by the distance of its closest edit."""
        closeness: dict[ChangedLine, float] = {}
        for match in matches:
            factor = self._period.closeness(match.edit.time)
            for line in match.lines & among:
                closeness[line] = max(factor, closeness.get(line, 0))
        return sum(self._weights[line] * factor for line, factor in closeness.items())

    def _is_convincing(self, matches: list[EditMatch], among: set[ChangedLine]) -> bool:
        """Whether the edits explain much of the change, are in it whole, or came just then."""
        score = self.score(matches, among)
        if not score:
            return False
        if score >= max(_MIN_DISTANT_WEIGHT, _MIN_DISTANT_SHARE * self._total):
            return True
        kept = self.score((match for match in matches if match.is_kept), among)
        if kept >= _NOISE_WEIGHT and kept >= min(_MIN_KEPT_WEIGHT, _MIN_KEPT_SHARE * self._total):
            return True
        recent = (match for match in matches if self._is_recent(match))
        return self.score(recent, among) >= min(_MIN_RECENT_WEIGHT, _MIN_RECENT_SHARE * self._total)

    def _is_recent(self, match: EditMatch) -> bool:
        """Whether the edit came shortly before the change, or shortly after it and was kept."""
        time = match.edit.time
        if self._period.hours_from(time) > _RECENT_HOURS:
            return False
        return match.is_kept or time <= self._period.start + HOUR
