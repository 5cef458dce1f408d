"""A card as plain text, with the address of its evidence at the right of each entry."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size

from fieldterm.chatlog.card.model import Card, ChangedFile, Correction, MadeCommit, OpenItem
from fieldterm.chatlog.cost import format_dollars
from fieldterm.chatlog.rounds import format_duration
from fieldterm.chatlog.text import escape_controls, format_count, one_line
from fieldterm.chatlog.views import local_time

_LABEL_WIDTH = 10
_MIN_TEXT_WIDTH = 24
_MAX_LINE_CHARS = 1000
_SUB_AGENT_MARK = "↳"
_PREFIXES = {
    "refusal": "Refused: ",
    "interruption": "Interrupted: ",
    "request": "Unfinished: ",
    "todo": "To do: ",
}


class _Limits(NamedTuple):
    summary_lines: int
    """The most lines for the goal, and for the ending."""
    entries: int
    """The most entries in each list."""
    entry_lines: int


_NO_LIMITS = _Limits(10**9, 10**9, 10**9)
# From the most generous down. The first with which the card fits its height is used.
_LIMITS = (
    _Limits(5, 12, 4),
    _Limits(4, 8, 3),
    _Limits(4, 6, 2),
    _Limits(3, 5, 2),
    _Limits(3, 4, 2),
    _Limits(3, 3, 2),
    _Limits(3, 4, 1),
    _Limits(3, 3, 1),
    _Limits(2, 3, 1),
    _Limits(2, 2, 1),
)


class _Entry(NamedTuple):
    text: str
    address: str = ""


def format_card(card: Card, width: int = 80, height: int | None = 23) -> str:
    """Fit a card in a screen by shortening its lists. With no height, nothing is left out."""
    if height is None:
        return "\n".join([*_lines(card, width, _NO_LIMITS), *_sub_agent_notes(card)])
    for limits in _LIMITS:
        lines = list(_lines(card, width, limits))
        if len(lines) <= height:
            break
    return "\n".join(lines)


def format_facts(card: Card) -> str:
    """Return the card's date, length and cost, as in `2026-03-02 · 4 turns · 12 min · $0.80`."""
    parts = [f"by {card.person}"] if card.person else []
    if card.started:
        parts.append(local_time(datetime.fromisoformat(card.started).timestamp()))
    parts.append(format_count(card.turns, "turn"))
    if card.seconds:
        parts.append(format_duration(card.seconds * 1000))
    cost = format_dollars(card.cost, is_partial=card.cost_is_partial)
    parts.append(cost if card.cost is not None else f"cost {cost}")
    return " · ".join(parts)


def item_text(item: Correction | OpenItem) -> str:
    """Return an item's text, after its kind if the text alone would not say it."""
    return _PREFIXES.get(item.kind, "") + item.text


def _lines(card: Card, width: int, limits: _Limits) -> Iterator[str]:
    yield from _wrapped(card.title or card.name, width, 1)
    yield from _wrapped(f"{card.name} · {format_facts(card)}", width, 2)
    yield ""
    addresses = [card.goal_address or "", card.ending_address or ""]
    addresses += [correction.address for correction in card.corrections]
    addresses += [item.address for item in card.open]
    addresses += [_address(card, item) for item in _work_items(card)]
    text_width = max(_MIN_TEXT_WIDTH, width - _LABEL_WIDTH - max(map(cell_len, addresses)) - 2)

    def section(label: str, entries: Sequence[_Entry], max_lines: int) -> Iterator[str]:
        for entry in entries:
            address = one_line(entry.address, _MAX_LINE_CHARS)
            for line in _wrapped(entry.text, text_width, max_lines):
                text = set_cell_size(line, text_width)
                yield f"{label:<{_LABEL_WIDTH}}{text}  {address}".rstrip()
                label = address = ""

    if card.goal_address:
        yield from section("Goal", [_Entry(card.goal, card.goal_address)], limits.summary_lines)
    if card.ending_address:
        ending = _Entry(card.ending, card.ending_address)
        yield from section("Ending", [ending], limits.summary_lines)

    yield from section("Files", _file_entries(card, card.files, text_width, limits.entries), 1)
    other_limit = limits.entries if limits is _NO_LIMITS else 1
    yield from section(
        "Elsewhere", _file_entries(card, card.other_files, text_width, other_limit), 1
    )
    commits = [
        _Entry(f"{commit.commit[:7]} {commit.subject}", _address(card, commit))
        for commit in card.commits
    ]
    commit_lines = limits.entry_lines if limits is _NO_LIMITS else 1
    yield from section("Commits", _first(commits, limits.entries), commit_lines)
    corrections = [_item_entry(item) for item in card.corrections]
    yield from section("Corrected", _first(corrections, limits.entries), limits.entry_lines)
    open_items = [_item_entry(item) for item in card.open]
    yield from section("Open", _first(open_items, limits.entries), limits.entry_lines)


def _item_entry(item: Correction | OpenItem) -> _Entry:
    return _Entry(item_text(item), item.address)


def _first(entries: list[_Entry], limit: int) -> list[_Entry]:
    if len(entries) <= limit + 1:
        return entries
    return [*entries[:limit], _Entry(f"and {len(entries) - limit} more")]


def _file_entries(card: Card, files: list[ChangedFile], width: int, limit: int) -> list[_Entry]:
    shown = files if len(files) <= limit + 1 else files[:limit]
    rows = [(file.path, [file], _address(card, file)) for file in shown]
    if rest := files[len(shown) :]:
        rows.append((f"and {len(rest)} more", rest, ""))
    entries = []
    for path, group, address in rows:
        counts = f"+{sum(file.added for file in group)} -{sum(file.removed for file in group)}"
        path_width = width - len(counts) - 1
        path = set_cell_size(_path_end(one_line(path, _MAX_LINE_CHARS), path_width), path_width)
        entries.append(_Entry(f"{path} {counts}", address))
    return entries


def _path_end(path: str, width: int) -> str:
    """Fit a path by dropping its first folders, and then the start of its name."""
    while cell_len(path) > width:
        rest = path.removeprefix("…").removeprefix("/")
        path = f"…/{rest.partition('/')[2]}" if "/" in rest else f"…{rest[1:]}"
    return path


def _work_items(card: Card) -> list[ChangedFile | MadeCommit]:
    return [*card.files, *card.other_files, *card.commits]


def _address(card: Card, item: ChangedFile | MadeCommit) -> str:
    return item.address if item.chat == card.chat else f"{_SUB_AGENT_MARK}{item.address}"


def _sub_agent_notes(card: Card) -> Iterator[str]:
    places = {item.address: item.chat for item in _work_items(card) if item.chat != card.chat}
    for address, chat in places.items():
        yield one_line(f"{_SUB_AGENT_MARK}{address} is in the sub-agent {chat}", _MAX_LINE_CHARS)


def _wrapped(text: str, width: int, max_lines: int) -> list[str]:
    """Wrap text by the width of its characters, and end it with an ellipsis if it is too long."""
    text = escape_controls(text).replace("\n", " ").replace("\t", " ").strip()
    lines: list[str] = []
    while cell_len(text) > width:
        is_last = len(lines) + 1 == max_lines
        start = chop_cells(text, width - 1 if is_last else width)[0]
        words = text[: len(start) + 1].rpartition(" ")[0]
        line = words if len(words) > len(start) // 2 else start
        if is_last:
            return [*lines, f"{line.rstrip(' ,;:.')}…"]
        lines.append(line)
        text = text[len(line) :].lstrip()
    return [*lines, text]
