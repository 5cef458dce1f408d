"""The points of a summary and what they cite: as a model reads and writes them, and as a lens."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from fieldterm.chatlog.addresses import AddressError, join_range
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.sources.own.records import Point
from fieldterm.chatlog.sources.own.tree import LogEntry
from fieldterm.chatlog.text import one_line
from fieldterm.lenses.markup import LensBlock, write_lens

GOAL = "Goal"
CONSTRAINTS = "Constraints"
PROGRESS = "Progress"
DECISIONS = "Decisions"
NEXT_STEPS = "Next steps"
FILES = "Files"
SECTIONS = (GOAL, CONSTRAINTS, PROGRESS, DECISIONS, NEXT_STEPS, FILES)

_SECTION_BY_HEADING = {section.lower(): section for section in SECTIONS}
_ADDRESS = r"\w+\.b\d+"
_SOURCE = re.compile(rf"{_ADDRESS}(?:\.\.{_ADDRESS})?")
_CITATION = re.compile(rf"\s*\[{_ADDRESS}[\w.,;\s]*\]")
_BULLET = re.compile(r"(?:[-*•]|\d+\.)\s+")
_MAX_SOURCES = 4
_MAX_POINT_CHARS = 600
_MAX_FILES = 20


def format_points(points: Iterable[Point]) -> str:
    """Write points in the form that `parse_points` reads."""
    lines = []
    section = ""
    for point in points:
        if point.section != section:
            section = point.section
            lines.append(f"## {section}")
        lines.append(f"- {point.text} [{', '.join(point.sources)}]")
    return "\n".join(lines)


def parse_points(text: str, chat: Chat, whole: str) -> list[Point]:
    """Read a model's summary. A point with no citation that resolves cites the range `whole`."""
    items: list[tuple[str, str]] = []
    section = ""
    continues_item = False
    for line in map(str.strip, text.splitlines()):
        heading = _SECTION_BY_HEADING.get(line.strip("#*: ").lower())
        if heading or not line or line.startswith(("```", "#")):
            section = heading or section
            continues_item = False
        elif bullet := _BULLET.match(line):
            items.append((section, line[bullet.end() :]))
            continues_item = True
        elif continues_item:
            items[-1] = section, f"{items[-1][1]} {line}"
        else:
            items.append((section, line))
            continues_item = True

    points = []
    for section, item in items:
        cited = _SOURCE.findall(" ".join(_CITATION.findall(item)))
        sources = [source for source in dict.fromkeys(cited) if _resolves(chat, source)]
        words = one_line(_CITATION.sub("", item), _MAX_POINT_CHARS)
        if words and section not in ("", FILES):  # The files are listed from the log.
            points.append(Point(section, words, sources[:_MAX_SOURCES] or [whole]))
    return points


def _resolves(chat: Chat, source: str) -> bool:
    try:
        chat.resolve(source)
    except AddressError:
        return False
    return True


def file_points(entries: Iterable[LogEntry]) -> list[Point]:
    """List the latest files and boxes that calls read and changed, each citing its last call."""
    read: dict[str, str] = {}
    changed: dict[str, str] = {}
    for entry in entries:
        for index, block in enumerate(entry.node.blocks):
            tool = block.tool
            if tool is None or tool.failed:
                continue
            address = f"{entry.step.id}.b{index}"
            if tool.name in ("repo.read", "read_box") and tool.gist:
                read.pop(tool.gist, None)
                read[tool.gist] = address
            for name in tool.changed:
                changed.pop(name, None)
                changed[name] = address
    only_read = [(name, address) for name, address in read.items() if name not in changed]
    return [
        Point(FILES, f"{verb} `{one_line(name, 200)}`", [address])
        for verb, files in (("Read", only_read), ("Changed", list(changed.items())))
        for name, address in files[-_MAX_FILES:]
    ]


def fit_points(points: Iterable[Point], max_chars: int) -> list[Point]:
    """Order points by section. While they are too long, the largest section loses an old one.

    The first goal goes last of all, since it is what the chat is for.
    """
    distinct = {(point.section, point.text): point for point in points}.values()
    fitted = sorted(distinct, key=_section_order)
    while len(fitted) > 1 and len(format_points(fitted)) > max_chars:
        candidates = fitted[1:] if fitted[0].section == GOAL else fitted
        sizes: Counter[str] = Counter()
        for point in candidates:
            # What the person ruled out is the costliest thing to forget.
            weight = 1 if point.section == CONSTRAINTS else 3
            sizes[point.section] += weight * len(format_points([point]))
        [(largest, _)] = sizes.most_common(1)
        fitted.remove(next(point for point in candidates if point.section == largest))
    return fitted


def _section_order(point: Point) -> int:
    return SECTIONS.index(point.section) if point.section in SECTIONS else SECTIONS.index(PROGRESS)


def span_of(entries: Sequence[LogEntry]) -> str:
    """Return the range of addresses of entries that are in the order of their branch."""
    nodes = [entry.node for entry in entries if entry.node.blocks]
    return join_range(f"{nodes[0].id}.b0", f"{nodes[-1].id}.b{len(nodes[-1].blocks) - 1}")


def lens_markup(points: Iterable[Point]) -> str:
    """Write the points as a lens over their chat. The first of a section has its heading."""
    blocks = []
    section = ""
    for point in points:
        heading = f"**{point.section}**\n" if point.section != section else ""
        section = point.section
        blocks.append(LensBlock("summary", f"{heading}- {point.text}", tuple(point.sources)))
    return write_lens(blocks)
