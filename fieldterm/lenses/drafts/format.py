"""The few words that a draft adds of its own, and putting a block together."""

import re
from collections.abc import Iterable, Sequence

from fieldterm.chatlog.addresses import join_range
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.text import one_line, without_colour_codes
from fieldterm.chatlog.tool_text import split_tool_text
from fieldterm.lenses.drafts.sentences import shortened
from fieldterm.lenses.evidence import NUMBER_WORDS, Evidence
from fieldterm.lenses.markup import LensBlock

_SOUNDS_WRONG = re.compile(
    r"error|fail|fatal|exception|denied|not found|no such|cannot|invalid|refused|✗", re.IGNORECASE
)


def in_words(number: int, noun: str) -> str:
    """Counts are spelled out, so that every digit in a draft is the chat's own."""
    word = NUMBER_WORDS[number] if number < len(NUMBER_WORDS) else "many"
    return f"{word} {noun}{'' if number == 1 else 's'}"


def times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number) or in_words(number, "time")


def code(text: str, room: int = 80) -> str:
    line = one_line(text, room)
    return f"`` {line} ``" if "`" in line else f"`{line}`"


def mention(name: str, block: Block) -> str:
    """A name as code if the block has it; else as a plain word, if it makes no checkable claim."""
    evidence = Evidence([block])
    forms = (code(name, 300), one_line(name, 80))
    return next((form for form in forms if not evidence.ungrounded(form)), "")


def some_of(items: Iterable[str], most: int = 3, between: str = ", ") -> str:
    distinct = list(dict.fromkeys(items))
    rest = f" and {in_words(len(distinct) - most, 'other')}" if len(distinct) > most else ""
    return between.join(distinct[:most]) + rest


def error_line(block: Block, room: int = 160) -> str:
    """The line of a failure that says most about it."""
    report = without_colour_codes(split_tool_text(block)[1][-20_000:])
    report = re.sub(r"</?\w*error>", "", report)
    lines = [line.strip(" \t=_-") for line in report.split("\n") if re.search(r"\w", line)]
    if block.tool and lines and lines[0].startswith(f"{block.tool.name} f"):
        del lines[0]  # A report's title: "... failed" or "... finished".
    if failed_call := next((line for line in lines if line.startswith("✗ `")), None):
        lines = [failed_call.rpartition(" — ")[2]]
    telling = [line for line in lines if _SOUNDS_WRONG.search(line)]
    # A traceback says what happened last; most other reports say it first.
    line = telling[-1] if telling and "Traceback" in report else next(iter(telling or lines), "")
    return shortened(one_line(line, 1000), room)


def length_of(blocks: Iterable[LensBlock]) -> int:
    return sum(len(block.text) for block in blocks)


def span(blocks: Sequence[Block]) -> tuple[str, ...]:
    return (join_range(blocks[0].address, blocks[-1].address),)


def each(blocks: Iterable[Block]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(block.address for block in blocks))


def compose(
    role: str, parts: Iterable[str], cited: Sequence[Block], sources: tuple[str, ...]
) -> list[LensBlock]:
    """One block of the parts that stay grounded when joined, or none if no part does."""
    evidence, text, parts = Evidence(cited), "", list(filter(None, parts))
    if parts and not evidence.ungrounded(whole := " ".join(parts)):
        return [LensBlock(role, whole, sources)]
    for part in parts:
        if not evidence.ungrounded(longer := f"{text} {part}".strip()):
            text = longer
    return [LensBlock(role, text, sources)] if text else []
