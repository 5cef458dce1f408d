"""Making hunks from the ways in which tools and their logs describe a change."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from fieldterm.chatlog.sources.work.details import Site
from fieldterm.chatlog.work.model import Hunk

MARKS = (" ", "+", "-")
_CONTEXT_LINES = 3
_HEADER = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@")
_NUMBERED_LINE = re.compile(r"([ +-]) *(\d{1,9}) (.*)")
# Finding the shortest diff takes a bit of memory for each pair of lines.
_MAX_LINE_PAIRS = 10**9


def lines_of(text: str) -> list[str]:
    """Split text as git does, at line feeds only, and drop the line endings."""
    if not text:
        return []
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")


def whole_file_hunks(content: str, mark: str = "+") -> tuple[Hunk, ...]:
    """Return the diff that adds a whole file, or with the mark "-" the one that removes it."""
    lines = tuple([mark + line for line in lines_of(content)])
    if not lines:
        return ()
    return (Hunk(lines, 0, 1) if mark == "+" else Hunk(lines, 1, 0),)


def replacement_hunks(old: str, new: str) -> tuple[Hunk, ...]:
    """Return the diff between two pieces of text, at an unknown place in their file."""
    old_lines, new_lines = lines_of(old), lines_of(new)
    return (Hunk(_diff(old_lines, new_lines)),) if old_lines != new_lines else ()


def file_hunks(old: str, new: str) -> tuple[Hunk, ...]:
    """Return the diff between two whole texts, with a few lines of context around each change."""
    lines = _diff(lines_of(old), lines_of(new))
    is_shown = [False] * len(lines)
    for index, line in enumerate(lines):
        if not line.startswith(" "):
            start = max(0, index - _CONTEXT_LINES)
            stop = min(len(lines), index + _CONTEXT_LINES + 1)
            is_shown[start:stop] = [True] * (stop - start)

    hunks = []
    old_before = new_before = 0
    for shown, pairs in groupby(zip(is_shown, lines, strict=True), key=lambda pair: pair[0]):
        run = tuple(line for _, line in pairs)
        old_count = sum(1 for line in run if not line.startswith("+"))
        new_count = sum(1 for line in run if not line.startswith("-"))
        if shown:  # An empty side of a hunk has the number of the line before it.
            hunks.append(Hunk(run, old_before + min(old_count, 1), new_before + min(new_count, 1)))
        old_before += old_count
        new_before += new_count
    return tuple(hunks)


def find_sites(original: str, old: str, *, replace_all: bool) -> Iterator[Site]:
    """Yield where `old` is in a file. Occurrences whose context overlaps share a site."""
    line, counted_to = 1, 0
    found = original.find(old) if old else -1
    while found >= 0:
        start = _context_start(original, found)
        around = [original[start:found]]
        while True:
            after = found + len(old)
            end = _context_end(original, after)
            found = original.find(old, after) if replace_all else -1
            if found < 0 or _context_start(original, found) >= end:
                break
            around.append(original[after:found])
        line += original.count("\n", counted_to, start)
        counted_to = start
        yield Site(line, (*around, original[after:end]))


def _context_start(text: str, position: int) -> int:
    for _ in range(_CONTEXT_LINES + 1):
        position = text.rfind("\n", 0, position)
        if position < 0:
            break
    return position + 1


def _context_end(text: str, position: int) -> int:
    for _ in range(_CONTEXT_LINES + 1):
        position = text.find("\n", position) + 1 or len(text)
    return position


def site_hunks(sites: Sequence[Site], old: str, new: str) -> tuple[Hunk, ...]:
    """Return the diff that replaces `old` by `new` at each site."""
    hunks = []
    growth = 0
    for site in sites:
        old_lines, new_lines = lines_of(old.join(site.around)), lines_of(new.join(site.around))
        new_start = site.line + growth
        if not new_lines:  # An empty side of a hunk has the number of the line before it.
            new_start -= 1
        hunks.append(Hunk(_diff(old_lines, new_lines), site.line, new_start))
        growth += len(new_lines) - len(old_lines)
    return tuple(hunks)


def unified_hunks(diff: str) -> tuple[Hunk, ...]:
    """Read the unified diff of one file."""
    hunks: list[tuple[list[str], int, int]] = []
    for line in lines_of(diff):
        if header := _HEADER.match(line):
            hunks.append(([], int(header[1]), int(header[2])))
        elif hunks and line.startswith(MARKS):
            hunks[-1][0].append(line)
    return tuple(Hunk(tuple(lines), old, new) for lines, old, new in hunks)


def indented_like(hunks: tuple[Hunk, ...], text: str) -> tuple[Hunk, ...]:
    """Put back the indentation that a log took off every line, as far as the text shows it."""
    whole_lines = {line.lstrip(): line for line in sorted(lines_of(text), key=len)}
    for line in (line[1:] for hunk in hunks for line in hunk.lines if line[0] != " "):
        whole = whole_lines.get(line.lstrip(), "")
        if line.strip() and whole.endswith(line):
            indent = whole.removesuffix(line)
            return tuple(_indented(hunk, indent) for hunk in hunks)
    return hunks


def _indented(hunk: Hunk, indent: str) -> Hunk:
    lines = tuple(line[0] + indent + line[1:] if line[1:] else line for line in hunk.lines)
    return Hunk(lines, hunk.old_start, hunk.new_start)


def numbered_hunks(diff: str) -> tuple[Hunk, ...]:
    """Read a diff such as Pi's, with a number after each mark, and `...` between its hunks."""
    hunks: list[tuple[list[str], int, int]] = []
    growth = 0
    is_in_hunk = False
    for line in lines_of(diff):
        match = _NUMBERED_LINE.fullmatch(line)
        if match is None:
            is_in_hunk = False
            continue
        mark, number, text = match[1], int(match[2]), match[3]
        if not is_in_hunk:  # Only an added line has its number in the new file.
            old_start = number - growth if mark == "+" else number
            hunks.append(([], old_start, old_start + growth))
            is_in_hunk = True
        hunks[-1][0].append(mark + text)
        growth += {"+": 1, "-": -1, " ": 0}[mark]
    return tuple(Hunk(tuple(lines), old, new) for lines, old, new in hunks)


def _diff(old: list[str], new: list[str]) -> tuple[str, ...]:
    """Return the shortest diff, which has git's line counts. `difflib` often finds a longer one."""
    from rapidfuzz.distance import LCSseq

    if len(old) * len(new) > _MAX_LINE_PAIRS:
        return (*["-" + line for line in old], *["+" + line for line in new])
    lines: list[str] = []
    old_at = new_at = 0
    for match in LCSseq.editops(old, new).as_matching_blocks():
        lines += ["-" + line for line in old[old_at : match.a]]
        lines += ["+" + line for line in new[new_at : match.b]]
        old_at, new_at = match.a + match.size, match.b + match.size
        lines += [" " + line for line in old[match.a : old_at]]
    return tuple(lines)
