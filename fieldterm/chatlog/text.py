"""Making untrusted chat text safe and short for a terminal."""

import re
from datetime import UTC, datetime

from fieldterm.chatlog.model import Block

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;:]*[mK]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def escape_controls(text: str) -> str:
    """Replace each control character but newline and tab with a visible symbol, such as ␛."""
    return _CONTROL.sub(_control_symbol, text.replace("\r\n", "\n"))


def _control_symbol(match: re.Match[str]) -> str:
    code = ord(match[0])
    if code < 0x20:
        return chr(0x2400 + code)  # Unicode's block of Control Pictures.
    return "\n" if code in (0x2028, 0x2029) else "\ufffd"


def without_colour_codes(text: str) -> str:
    return _COLOUR_CODE.sub("", text) if "\x1b" in text else text


def display_text(block: Block) -> str:
    """Return a block's text, safe to display. Colour codes are removed from programs' output."""
    is_conversation = block.kind in ("user", "reply", "summary", "queued")
    return escape_controls(block.text if is_conversation else without_colour_codes(block.text))


def one_line(text: str, limit: int) -> str:
    """Return the start of the text as one safe line, cut at a word if it is longer than `limit`."""
    start = text[: limit * 8]
    line = " ".join(escape_controls(start).split())
    if len(line) <= limit and len(start) == len(text):
        return line
    cut = line[: limit - 1]
    whole_words = cut.rpartition(" ")[0]
    if len(whole_words) > limit * 0.7:
        cut = whole_words
    return f"{cut}…"


def format_count(number: int, noun: str, plural: str = "") -> str:
    """Format a number with its noun, as in `1 turn` or `2,048 turns`."""
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"


def iso_time(time: float) -> str | None:
    try:
        return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if time else None
    except (ValueError, OverflowError, OSError):
        return None
