"""Formats the lines of a diff, and the path and line counts of a changed file."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from rich.cells import cell_len, chop_cells
from rich.text import Text

from fieldterm.chatlog.text import escape_controls
from fieldterm.chatlog.work.model import Hunk
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import fit_width, left_and_right

_WORD = re.compile(r"\w+|\W")
_MAX_LINE_CHARS = 2000
_MIN_WIDTH_FOR_NUMBERS = 40


class DiffLine(NamedTuple):
    mark: str
    """One of " ", "+" and "-"."""
    text: str
    number: int = 0
    """The line's number in the new file, or in the old one if it was removed. 0 if unknown."""
    counterpart: str | None = None
    """The line that this one replaces, or is replaced by."""


def numbered_lines(hunk: Hunk) -> Iterator[DiffLine]:
    counterparts = _counterparts(hunk.lines)
    is_placed = bool(hunk.old_start or hunk.new_start)
    old_number, new_number = hunk.old_start, hunk.new_start
    for index, line in enumerate(hunk.lines):
        mark = line[:1]
        number = old_number if mark == "-" else new_number
        yield DiffLine(mark, line[1:], number if is_placed else 0, counterparts.get(index))
        if mark != "+":
            old_number += 1
        if mark != "-":
            new_number += 1


def number_width(hunks: Sequence[Hunk]) -> int:
    """Return the number of digits that the hunks' line numbers need, or 0 if they have none."""
    last_numbers = [
        start + len(hunk.lines) - 1
        for hunk in hunks
        if (start := max(hunk.old_start, hunk.new_start))
    ]
    return max(3, len(str(max(last_numbers)))) if last_numbers else 0


def format_diff_line(line: DiffLine, digits: int, width: int, theme: ThemeStyles) -> list[Text]:
    """Wrap a line after its number and its mark. A changed line is tinted across the width."""
    style, emphasis = {
        "+": (theme.added, theme.added_words),
        "-": (theme.removed, theme.removed_words),
    }.get(line.mark, (theme.muted, theme.muted))
    if width < _MIN_WIDTH_FOR_NUMBERS:
        digits = 0
    number = f"{line.number or '':>{digits}} " if digits else ""
    text_width = max(2, width - len(number) - 2)

    shown = _displayable(line.text)
    text = Text(shown)
    if line.counterpart is not None:
        text.stylize(emphasis, *_changed_span(shown, _displayable(line.counterpart)))
    offsets = []
    offset = 0
    for piece in chop_cells(shown, text_width)[:-1]:
        offset += len(piece)
        offsets.append(offset)

    lines = []
    mark = line.mark
    for piece_text in text.divide(offsets):
        body = Text.assemble(f"{mark} ", fit_width(piece_text, text_width), style=style)
        lines.append(Text.assemble((number, theme.faint), body))
        number, mark = " " * len(number), " "
    return lines


def hunk_separator(digits: int, theme: ThemeStyles) -> Text:
    return Text("⋮".rjust(digits), theme.faint)


def line_counts(added: int, removed: int, theme: ThemeStyles) -> Text:
    """Format counts such as `+12 −3`. A count of 0 is left out."""
    parts = []
    if added:
        parts.append(Text(f"+{added:,}", theme.reply))
    if removed:
        parts.append(Text(f"−{removed:,}", theme.error))
    return Text(" ").join(parts)


def path_text(path: str, width: int, theme: ThemeStyles) -> Text:
    """Format a path with its folders muted. One that is too long loses its first folders."""
    *folders, name = _displayable(path).split("/")
    prefix = "".join(f"{folder}/" for folder in folders)
    while folders and cell_len(prefix + name) > width:
        del folders[0]
        prefix = "…/" + "".join(f"{folder}/" for folder in folders)
    if cell_len(prefix + name) > width:
        prefix = ""
    text = Text.assemble((prefix, theme.muted), name)
    text.truncate(max(1, width), overflow="ellipsis")
    return text


def file_label(path: str, after: Text, width: int, theme: ThemeStyles) -> Text:
    """Format a path, shortened so that the text after it fits too."""
    return Text.assemble(path_text(path, width - after.cell_len - 1, theme), " ", after)


def file_row(path: str, counts: Text, width: int, theme: ThemeStyles) -> Text:
    """Format a line of a list of files: the name, as much of its folder as fits, and the counts."""
    folder, _, name = _displayable(path).rpartition("/")
    label = Text(name)
    folder_width = width - counts.cell_len - label.cell_len - 4
    shortest = f"…/{folder.rpartition('/')[2]}"
    if folder and min(cell_len(folder), cell_len(shortest)) <= folder_width:
        label.append(f"  {path_text(folder, folder_width, theme).plain}", theme.faint)
    return left_and_right(label, counts, width)


def _displayable(text: str) -> str:
    if len(text) > _MAX_LINE_CHARS:
        text = f"{text[:_MAX_LINE_CHARS]}… {len(text) - _MAX_LINE_CHARS:,} more characters"
    return escape_controls(text.removesuffix("\r")).replace("\n", "␊").expandtabs(4)


def _counterparts(lines: tuple[str, ...]) -> dict[int, str]:
    """Pair each run of removed lines with the added lines after it, if they are equally many."""
    runs = [
        (mark, list(indexes))
        for mark, indexes in groupby(range(len(lines)), key=lambda index: lines[index][:1])
    ]
    counterparts = {}
    for (first_mark, removed), (second_mark, added) in pairwise(runs):
        if (first_mark, second_mark) == ("-", "+") and len(removed) == len(added):
            for old, new in zip(removed, added, strict=True):
                counterparts[old] = lines[new][1:]
                counterparts[new] = lines[old][1:]
    return counterparts


def _changed_span(text: str, other: str) -> tuple[int, int]:
    """Return the words of a line that differ from a similar line. It is empty if most do."""
    words, other_words = _WORD.findall(text), _WORD.findall(other)
    opening = _common_start(words, other_words)
    ending = _common_start(words[len(opening) :][::-1], other_words[len(opening) :][::-1])
    start, stop = len("".join(opening)), len(text) - len("".join(ending))
    unchanged = (text[:start] + text[stop:]).strip()
    if len(unchanged) * 3 < min(len(text.strip()), len(other.strip())):
        return 0, 0
    return start, stop


def _common_start(first: list[str], second: list[str]) -> list[str]:
    pairs = zip(first, second, strict=False)
    return [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
