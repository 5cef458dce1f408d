"""Composing a file's successive edits into net changes, without having the file.

A log shows only the stretches of a file around its edits. A `Patch` keeps each such stretch as it
was at first and as it is now, and joins the stretches that a later edit connects.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from fieldterm.chatlog.sources.work.hunks import replacement_hunks
from fieldterm.chatlog.work.model import Action, Edit, Hunk

_CONTEXT_LINES = 3
_MAX_HUNKS_TO_FIT = 1000
"""Fitting an edit takes quadratic time, so one with more hunks starts a patch of its own."""


@dataclass(frozen=True, slots=True)
class _Stretch:
    """Consecutive lines of a file that the log has shown."""

    start: int
    """The index of its first line in the file as it is now."""
    old: list[str]
    new: list[str]

    @property
    def end(self) -> int:
        return self.start + len(self.new)


@dataclass
class Patch:
    """The net effect of edits between which nothing else is seen to have changed the file."""

    action: Action
    is_placed: bool
    """True if the stretches' line numbers are known."""
    stretches: list[_Stretch] = field(default_factory=list)

    def add(self, edit: Edit) -> bool:
        """Apply an edit on top. Returns False, and changes nothing, if the edit does not fit."""
        if edit.action != "modify":
            return self._replace_file(edit)
        if self.action == "delete" or len(edit.hunks) > _MAX_HUNKS_TO_FIT:
            return False
        stretches = self.stretches
        for hunk in edit.hunks:
            changed = self._with_hunk(stretches, hunk, is_alone=len(edit.hunks) == 1)
            if changed is None:
                return False
            stretches = changed
        self.stretches = stretches
        return True

    def hunks(self) -> Iterator[Hunk]:
        growth = 0
        for stretch in self.stretches:
            for hunk in _hunks_of(stretch, stretch.start - growth):
                yield hunk if self.is_placed else Hunk(hunk.lines)
            growth += len(stretch.new) - len(stretch.old)

    @property
    def _knows_whole_file(self) -> bool:
        return self.action in ("create", "overwrite")

    def _replace_file(self, edit: Edit) -> bool:
        if not self._knows_whole_file or (edit.action, self.action) == ("delete", "overwrite"):
            return False
        self.stretches = [_Stretch(0, [], edit.added_lines)]
        if edit.action == "delete":
            self.action = "modify"  # A file that was created and deleted leaves no change.
        return True

    def _with_hunk(
        self, stretches: list[_Stretch], hunk: Hunk, *, is_alone: bool
    ) -> list[_Stretch] | None:
        before, after = _sides(hunk)
        # The text is tried before the line number, which is wrong if a person or a formatter has
        # added lines above. An edit with several hunks may replace text that occurs many times.
        by_text = _replace_text(stretches, before, after)
        if by_text is not None and (is_alone or not _is_placed(hunk)):
            return by_text
        if _is_placed(hunk) != self.is_placed:
            return by_text
        if not self.is_placed:
            return [*stretches, _Stretch(0, before, after)]
        # The edit's earlier hunks are applied, so its new line numbers are the current ones.
        start = _new_index(hunk, after)
        if self._knows_whole_file and start + len(before) > stretches[0].end:
            return by_text
        return _replace_at(stretches, start, before, after) or by_text


def compose(edits: Iterable[Edit]) -> list[Patch]:
    """Compose one file's edits. Each edit that does not fit those before it starts a new patch."""
    patches: list[Patch] = []
    for edit in edits:
        if not (patches and patches[-1].add(edit)):
            patches.append(_patch_of(edit))
    return patches


def _patch_of(edit: Edit) -> Patch:
    if edit.action != "modify":
        return Patch(edit.action, True, [_Stretch(0, edit.removed_lines, edit.added_lines)])
    patch = Patch("modify", all(map(_is_placed, edit.hunks)))
    if len(edit.hunks) > _MAX_HUNKS_TO_FIT:
        for hunk in edit.hunks:
            before, after = _sides(hunk)
            patch.stretches.append(_Stretch(_new_index(hunk, after), before, after))
    elif not patch.add(edit):  # Its hunks contradict each other, so their numbers cannot be right.
        patch = Patch("modify", False, [_Stretch(0, *_sides(hunk)) for hunk in edit.hunks])
    return patch


def _new_index(hunk: Hunk, after: list[str]) -> int:
    """A side with no lines is numbered by the line before it."""
    return hunk.new_start - 1 if after else hunk.new_start


def _is_placed(hunk: Hunk) -> bool:
    return bool(hunk.old_start or hunk.new_start)


def _sides(hunk: Hunk) -> tuple[list[str], list[str]]:
    """Return a hunk's lines as they were before it, and after it."""
    before = [line[1:] for line in hunk.lines if not line.startswith("+")]
    after = [line[1:] for line in hunk.lines if not line.startswith("-")]
    return before, after


def _replace_text(
    stretches: list[_Stretch], before: list[str], after: list[str]
) -> list[_Stretch] | None:
    """Replace text that occurs exactly once in the known lines. It may begin or end in mid-line."""
    old_text = "\n".join(before)
    texts = ["\n".join(stretch.new) for stretch in stretches]
    counts = [text.count(old_text) for text in texts]
    if not old_text.strip() or sum(counts) != 1:
        return None
    index = counts.index(1)
    head, _, tail = texts[index].partition(old_text)
    lines = (head + "\n".join(after) + tail).split("\n")
    if not after and not lines[head.count("\n")]:
        del lines[head.count("\n")]  # Whole lines were removed, and so was their line ending.
    growth = len(lines) - len(stretches[index].new)
    changed = replace(stretches[index], new=lines)
    return [*stretches[:index], changed, *_shifted(stretches[index + 1 :], growth)]


def _replace_at(
    stretches: list[_Stretch], start: int, before: list[str], after: list[str]
) -> list[_Stretch] | None:
    """Replace lines at an index. Returns None if the known lines there are different."""
    end = start + len(before)
    earlier = [stretch for stretch in stretches if stretch.end < start]
    later = [stretch for stretch in stretches if stretch.start > end]
    touching = stretches[len(earlier) : len(stretches) - len(later)]
    first = min(start, touching[0].start) if touching else start

    old: list[str] = []
    current: list[str] = []
    for stretch in touching:
        if stretch.start > first + len(current):
            newly_seen = before[first + len(current) - start : stretch.start - start]
            old += newly_seen
            current += newly_seen
        old += stretch.old
        current += stretch.new
    newly_seen = before[first + len(current) - start :]
    old += newly_seen
    current += newly_seen

    replaced = slice(start - first, end - first)
    # A formatter may have changed the spaces in lines that an earlier edit wrote.
    if [line.split() for line in current[replaced]] != [line.split() for line in before]:
        return None
    current[replaced] = after
    return [*earlier, _Stretch(first, old, current), *_shifted(later, len(after) - len(before))]


def _shifted(stretches: list[_Stretch], lines: int) -> list[_Stretch]:
    return [replace(stretch, start=stretch.start + lines) for stretch in stretches]


def _hunks_of(stretch: _Stretch, old_start: int) -> Iterator[Hunk]:
    """Yield a stretch's net changes, given the index at which it started in the original file."""
    lines = _marked_lines(stretch.old, stretch.new)
    spans: list[list[int]] = []
    for index, line in enumerate(lines):
        if line.startswith(" "):
            continue
        if not spans or index - _CONTEXT_LINES > spans[-1][1]:
            spans.append([max(0, index - _CONTEXT_LINES), 0])
        spans[-1][1] = index + _CONTEXT_LINES + 1

    old_index, new_index, position = old_start, stretch.start, 0
    for first, stop in spans:
        old_index += first - position
        new_index += first - position
        shown = tuple(lines[first:stop])
        before, after = _sides(Hunk(shown))
        # A side with no lines is numbered by the line before it.
        yield Hunk(
            shown, old_index + 1 if before else old_index, new_index + 1 if after else new_index
        )
        old_index += len(before)
        new_index += len(after)
        position = stop


def _marked_lines(old: list[str], new: list[str]) -> list[str]:
    """Return every line of both sides, marked as a diff marks them."""
    # The last lines are held back as context: git puts a hunk that has none at the file's end.
    tail = _common_length(old[::-1][:_CONTEXT_LINES], new[::-1])
    ending = old[len(old) - tail :]
    old, new = old[: len(old) - tail], new[: len(new) - tail]
    head = _common_length(old, new)
    lines = [f" {line}" for line in old[:head]]
    old_text, new_text = ("".join(f"{line}\n" for line in side[head:]) for side in (old, new))
    for hunk in replacement_hunks(old_text, new_text):
        lines += hunk.lines
    return lines + [f" {line}" for line in ending]


def _common_length(first: list[str], second: list[str]) -> int:
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return index
    return min(len(first), len(second))
