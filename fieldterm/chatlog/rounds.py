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
_ACTIVITY_KINDS = frozenset({"tool", "status", "build", "failure"})


def fold_rounds(blocks: Sequence[Block]) -> Iterator[tuple[int, int]]:
    """Divide blocks into `(start, stop)` spans, each of which is a round or a single block.

    A round is a run of activity blocks that has a tool call, with any thinking between them.
    A plan or a question is conversation, and so is never part of one.
    """
    total = len(blocks)
    start = 0
    while start < total:
        stop = start + 1
        has_tool = False
        if blocks[start].kind in _ACTIVITY_KINDS:
            for index in range(start, total):
                kind = blocks[index].kind
                if kind == "thinking":
                    continue
                if kind not in _ACTIVITY_KINDS:
                    break
                if kind == "tool":
                    if awaits_person(blocks[index]):
                        break
                    has_tool = True
                stop = index + 1
        if has_tool:
            yield start, stop
        else:
            for index in range(start, stop):
                yield index, index + 1
        start = stop


def calls_in(blocks: Sequence[Block]) -> list[Tool | Call]:
    """Return every tool call. A tool program that lists its own calls is replaced by them."""
    calls: list[Tool | Call] = []
    for block in blocks:
        if block.tool:
            calls += block.tool.calls or (block.tool,)
    return calls


def failure_word(call: Tool | Call) -> str:
    """Return "failed", "refused" or "stopped", for a call that did not succeed."""
    return call.cancelled or "failed"


def format_round(blocks: Sequence[Block]) -> str:
    calls = calls_in(blocks)
    parts = [format_count(len(calls), "tool call")]
    if ms := sum(block.tool.ms for block in blocks if block.tool):
        parts.append(format_duration(ms))
    failures = Counter(failure_word(call) for call in calls if call.failed)
    failures.update("failed" for block in blocks if block.kind == "failure")
    parts += [f"{count} {word}" for word, count in sorted(failures.items())]
    calls_by_family = Counter(call.family for call in calls)
    for family, noun in FAMILY_NOUNS.items():
        if family in calls_by_family:
            parts.append(format_count(calls_by_family[family], noun))
    return " · ".join(parts)


def format_duration(ms: int) -> str:
    """Format milliseconds in the unit that suits them, always rounding down."""
    seconds = ms // 1000
    if seconds < 1:
        return "<1 s"
    if seconds < 10:
        return f"{seconds}.{ms % 1000 // 100} s"
    if seconds < 60:
        return f"{seconds} s"
    hours, minutes = divmod(seconds // 60, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
