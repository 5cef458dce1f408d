"""Folding a run of tool calls into one line: `7 tool calls · 12 s · 1 failed · 3 edits`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from fieldterm.chatlog.model import Block, Call, Family, Tool
from fieldterm.chatlog.sources.dialogue import awaits_person
from fieldterm.chatlog.text import format_count

# In the order that a round line names them. Other families are too common to be worth naming.
FAMILY_NOUNS: dict[Family, str] = {
    "notes": "note",
    "recipes": "recipe call",
    "editing": "edit",
    "builds": "build step",
    "looking": "look",
    "agents": "sub-agent",
    "web": "web lookup",
}
_ACTIVITY = frozenset({"tool", "status", "build", "failure"})


def fold_rounds(blocks: Sequence[Block]) -> Iterator[tuple[int, int]]:
    """Cut blocks into `(start, stop)` spans: each a round, or one block.

    A round is two or more activity blocks, one at least a tool, with the thinking between them.
    A plan or a question is conversation, and so is never part of one.
    """
    start, total = 0, len(blocks)
    while start < total:
        stop = at = start
        has_tool = False
        if blocks[start].kind in _ACTIVITY:
            while at < total and ((kind := blocks[at].kind) in _ACTIVITY or kind == "thinking"):
                if kind == "tool" and awaits_person(blocks[at]):
                    break
                at += 1
                if kind != "thinking":
                    stop, has_tool = at, has_tool or kind == "tool"
        stop = max(stop, start + 1)
        if has_tool:
            yield start, stop
        else:
            yield from ((index, index + 1) for index in range(start, stop))
        start = stop


def calls_in(blocks: Sequence[Block]) -> list[Tool | Call]:
    """Every call; a program that lists its calls counts as those."""
    return [call for block in blocks if block.tool for call in block.tool.calls or (block.tool,)]


def format_round(blocks: Sequence[Block]) -> str:
    calls = calls_in(blocks)
    parts = [format_count(len(calls), "tool call")]
    if ms := sum(block.tool.ms for block in blocks if block.tool):
        parts.append(format_duration(ms))
    failed = sum(call.failed for call in calls) + sum(block.kind == "failure" for block in blocks)
    if failed:
        parts.append(f"{failed} failed")
    families = Counter(call.family for call in calls)
    parts += [
        format_count(families[name], noun) for name, noun in FAMILY_NOUNS.items() if families[name]
    ]
    return " · ".join(parts)


def format_duration(ms: int) -> str:
    """Always rounded down."""
    seconds = ms // 1000
    if seconds < 1:
        return "<1 s"
    if seconds < 10:
        return f"{seconds}.{ms % 1000 // 100} s"
    if seconds < 60:
        return f"{seconds} s"
    hours, minutes = divmod(seconds // 60, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
