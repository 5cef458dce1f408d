"""Formatting the few words that a draft adds of its own, and assembling a lens block."""

import re
from collections.abc import Iterable, Sequence

from fieldterm.chatlog.addresses import join_range
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sentences import shorten
from fieldterm.chatlog.text import one_line, without_colour_codes
from fieldterm.chatlog.tool_text import split_tool_text
from fieldterm.lenses.evidence import NUMBER_WORDS, Evidence
from fieldterm.lenses.markup import LensBlock

_ERROR_WORD = re.compile(
    r"error|fail|fatal|exception|denied|not found|no such|cannot|invalid|refused|✗", re.IGNORECASE
)


def spell_count(number: int, noun: str) -> str:
    """Write a count in words, so that every digit in a draft comes from the chat."""
    word = NUMBER_WORDS[number] if number < len(NUMBER_WORDS) else "many"
    return f"{word} {noun}" if number == 1 else f"{word} {noun}s"


def spell_times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number) or spell_count(number, "time")


def as_code(text: str, max_chars: int = 80) -> str:
    """Format the text as one line of Markdown code."""
    line = one_line(text, max_chars)
    return f"`` {line} ``" if "`" in line else f"`{line}`"


def grounded_name(name: str, block: Block) -> str:
    """Format a name in a way that passes the lens check: as code, as plain text, or not at all."""
    evidence = Evidence([block])
    forms = (as_code(name, 300), one_line(name, 80))
    return next((form for form in forms if not evidence.ungrounded(form)), "")


def list_some(items: Iterable[str], limit: int = 3, separator: str = ", ") -> str:
    """Join the first few distinct items, and say how many others there are."""
    distinct = list(dict.fromkeys(items))
    text = separator.join(distinct[:limit])
    if len(distinct) > limit:
        text += f" and {spell_count(len(distinct) - limit, 'other')}"
    return text


def error_line(block: Block, max_chars: int = 160) -> str:
    """Return the most informative line of a failed block."""
    _, result = split_tool_text(block)
    report = without_colour_codes(result[-20_000:])
    report = re.sub(r"</?\w*error>", "", report)
    lines = [line.strip(" \t=_-") for line in report.split("\n") if re.search(r"\w", line)]
    if block.tool and lines and lines[0].startswith(f"{block.tool.name} f"):
        del lines[0]  # A report's title: "... failed" or "... finished".
    if failed_call := next((line for line in lines if line.startswith("✗ `")), None):
        lines = [failed_call.rpartition(" — ")[2]]
    if not lines:
        return ""
    error_lines = [line for line in lines if _ERROR_WORD.search(line)]
    if not error_lines:
        best = lines[0]
    elif "Traceback" in report:  # A traceback ends with its error; most reports begin with it.
        best = error_lines[-1]
    else:
        best = error_lines[0]
    return shorten(one_line(best, 1000), max_chars)


def total_length(blocks: Iterable[LensBlock]) -> int:
    return sum(len(block.text) for block in blocks)


def cite_range(blocks: Sequence[Block]) -> tuple[str, ...]:
    return (join_range(blocks[0].address, blocks[-1].address),)


def cite_each(blocks: Iterable[Block]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(block.address for block in blocks))


def grounded_blocks(
    role: str, parts: Iterable[str], cited: Sequence[Block], sources: tuple[str, ...]
) -> list[LensBlock]:
    """Join the parts into one lens block, leaving out any with an ungrounded detail.

    The list is empty if no part is left.
    """
    parts = [part for part in parts if part]
    evidence = Evidence(cited)
    text = _joined(parts)
    if evidence.ungrounded(text):
        text = ""
        for part in parts:
            longer = _joined([text, part])
            if not evidence.ungrounded(longer):
                text = longer
    return [LensBlock(role, text, sources)] if text else []


def _joined(parts: Iterable[str]) -> str:
    """Join with spaces, except before a part that begins a new line."""
    return " ".join(parts).replace(" \n", "\n").strip()
