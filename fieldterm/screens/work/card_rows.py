"""Divides a card into rows that a cursor can select, and formats them."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from rich.text import Text

from fieldterm.chatlog.card import Card, ChangedFile, Correction, MadeCommit, OpenItem
from fieldterm.chatlog.card.text import item_text
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import CONSOLE, left_and_right
from fieldterm.screens.widgets.diff_lines import file_row, line_counts

_LABEL_WIDTH = 11
_MAX_TEXT_WIDTH = 72
_MAX_TEXT_CHARS = 1000
_CODE_SPAN = re.compile(r"`([^`]+)`")


class Statement(NamedTuple):
    """The goal or the ending."""

    text: str
    address: str
    is_warning: bool = False


class Hidden(NamedTuple):
    """The entries of a section that are folded away."""

    entries: list["Entry"]
    is_whole_section: bool


Entry = Statement | ChangedFile | MadeCommit | Correction | OpenItem


class CardRow(NamedTuple):
    section: str = ""
    content: Entry | Hidden | None = None
    """None in the blank row between two sections."""
    is_first: bool = False
    max_lines: int = 1


class Limits(NamedTuple):
    entries: int
    """The most entries in a section, before the rest are folded."""
    entry_lines: int
    statement_lines: int
    has_gaps: bool = True
    """Whether there is a blank line between sections."""


LIMITS = (
    Limits(12, 4, 6),
    Limits(8, 3, 5),
    Limits(6, 2, 4),
    Limits(4, 2, 3),
    Limits(3, 2, 3),
    Limits(3, 1, 3),
    Limits(2, 1, 2),
    Limits(3, 1, 2, has_gaps=False),
    Limits(2, 1, 2, has_gaps=False),
)
"""From the most generous down. A card is drawn with the first that lets it fit."""


def card_rows(card: Card, limits: Limits, unfolded_sections: Container[str]) -> list[CardRow]:
    rows: list[CardRow] = []
    for section, entries in _sections(card):
        if not entries:
            continue
        is_elsewhere = section == "Elsewhere"
        if rows and limits.has_gaps and not (is_elsewhere and card.files):
            rows.append(CardRow())
        limit = 0 if is_elsewhere else limits.entries
        contents: list[Entry | Hidden] = list(entries)
        max_lines = limits.entry_lines
        if section in unfolded_sections:
            max_lines = LIMITS[0].entry_lines
        elif len(entries) > limit + 1:
            contents = [*entries[:limit], Hidden(entries[limit:], is_whole_section=limit == 0)]
        if isinstance(entries[0], Statement):
            max_lines = limits.statement_lines
        rows += [
            CardRow(section, content, index == 0, max_lines)
            for index, content in enumerate(contents)
        ]
    return rows


def format_card_row(row: CardRow, width: int, theme: ThemeStyles) -> list[Text]:
    if row.content is None:
        return [Text()]
    text_width = max(8, min(width - _LABEL_WIDTH, _MAX_TEXT_WIDTH))
    label_styles = {"Goal": theme.user, "Ending": theme.reply, "Open": theme.warning}
    label_style = label_styles.get(row.section, theme.muted) + theme.strong
    label = row.section if row.is_first else ""
    lines = []
    for line in _content_lines(row.content, text_width, row.max_lines, theme):
        lines.append(Text.assemble((label.ljust(_LABEL_WIDTH), label_style), line))
        label = ""
    return lines


def _sections(card: Card) -> Iterator[tuple[str, list[Entry]]]:
    if card.goal_address:
        yield "Goal", [Statement(card.goal, card.goal_address)]
    if card.ending_address:
        is_warning = card.outcome not in ("replied", "planned")
        yield "Ending", [Statement(card.ending, card.ending_address, is_warning)]
    yield "Files", list(card.files)
    yield "Elsewhere", list(card.other_files)
    yield "Commits", list(card.commits)
    yield "Corrected", list(card.corrections)
    yield "Open", list(card.open)


def _content_lines(
    content: Entry | Hidden, width: int, max_lines: int, theme: ThemeStyles
) -> list[Text]:
    match content:
        case Statement():
            style = theme.warning if content.is_warning else ""
            lines = _wrapped(content.text, width, max_lines, theme)
            return [Text.assemble(line, style=style) for line in lines]
        case ChangedFile():
            counts = line_counts(content.added, content.removed, theme)
            return [file_row(content.path, counts, width, theme)]
        case MadeCommit():
            short_hash = one_line(content.commit[:7], 7) or "commit"
            subject = _wrapped(content.subject, width - len(short_hash) - 1, 1, theme)[0]
            return [Text.assemble((short_hash, theme.lens), " ", subject)]
        case Hidden():
            return [_hidden_line(content, width, theme)]
        case _:
            first, *rest = _wrapped(item_text(content), width - 2, max_lines, theme)
            bullet = ("› ", theme.user) if isinstance(content, Correction) else ("○ ", theme.muted)
            return [Text.assemble(bullet, first), *(Text.assemble("  ", line) for line in rest)]


def _hidden_line(hidden: Hidden, width: int, theme: ThemeStyles) -> Text:
    count = len(hidden.entries)
    label = format_count(count, "file") if hidden.is_whole_section else f"{count:,} more"
    files = [entry for entry in hidden.entries if isinstance(entry, ChangedFile)]
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    counts = line_counts(added, removed, theme)
    return left_and_right(Text(f"▸ {label}", theme.muted), counts, width)


def _wrapped(text: str, width: int, max_lines: int, theme: ThemeStyles) -> list[Text]:
    """Wrap text with its `code` coloured, and end it with an ellipsis if it is too long."""
    width = max(4, width)
    styled = Text()
    for index, part in enumerate(_CODE_SPAN.split(one_line(text, _MAX_TEXT_CHARS))):
        is_code = index % 2 == 1
        styled.append(part, theme.code if is_code else None)
    lines = list(styled.wrap(CONSOLE, width, overflow="fold"))
    if len(lines) > max_lines:
        last = lines[max_lines - 1]
        last.rstrip()
        last.append("…")
        last.truncate(width, overflow="ellipsis")
    return lines[:max_lines]
