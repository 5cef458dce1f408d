"""Making untrusted chat text safe and short for a terminal."""

import re

from fieldterm.chatlog.model import Block

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;:]*[mK]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def escape_controls(text: str) -> str:
    """The text with each control character but newline and tab drawn as a symbol (␛)."""
    return _CONTROL.sub(_picture, text.replace("\r\n", "\n"))


def _picture(match: re.Match[str]) -> str:
    code = ord(match[0])
    if code < 0x20:
        return chr(0x2400 + code)
    return "\n" if code in (0x2028, 0x2029) else "\ufffd"


def without_colour_codes(text: str) -> str:
    return _COLOUR_CODE.sub("", text) if "\x1b" in text else text


def display_text(block: Block) -> str:
    """A block's text for display. Colour codes are noise in a program's output, so they go."""
    spoken = block.kind in ("user", "reply", "summary", "queued")
    return escape_controls(block.text if spoken else without_colour_codes(block.text))


def one_line(text: str, limit: int) -> str:
    """The start of the text on one safe line, cut at a word when it is longer than `limit`."""
    start = text[: limit * 8]
    line = " ".join(escape_controls(start).split())
    if len(line) <= limit and len(start) == len(text):
        return line
    cut = line[: limit - 1]
    whole_words = cut.rpartition(" ")[0]
    return f"{whole_words if len(whole_words) > limit * 0.7 else cut}…"


def format_count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
