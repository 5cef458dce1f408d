"""Decoding JSON as programs really write it, and showing a value as text."""

import json
import re
from typing import Any

import msgspec

from fieldterm.chatlog.json_values import TOO_DEEP, as_json

# A whole escaped pair, any other escape, or (captured) half a pair on its own.
_ESCAPE = re.compile(
    r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\.", re.IGNORECASE
)
_LENIENT = json.JSONDecoder(strict=False, parse_constant=lambda name: None)
_SPACE = re.compile(r"[\s\x00\ufeff]*")


def _mend(data: bytes) -> str:
    """JSON text with bad UTF-8 and lone surrogate escapes replaced by U+FFFD."""
    text = data.decode("utf-8", "replace")
    if "\\ud" not in text and "\\uD" not in text:
        return text
    return _ESCAPE.sub(lambda escape: "\\ufffd" if escape[1] else escape[0], text)


def decode_values(data: bytes) -> tuple[list[Any], str]:
    """The JSON values that stand one after another in `data`, and why it stopped early, if so."""
    try:
        return [msgspec.json.decode(data)], ""
    except (ValueError, msgspec.DecodeError, RecursionError):
        pass
    values: list[Any] = []
    text, at = _mend(data), 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        try:
            value, at = _LENIENT.raw_decode(text, space.end())
        except RecursionError:
            return values, TOO_DEEP
        except ValueError as error:
            return values, f"not valid JSON ({getattr(error, 'msg', error)})"
        values.append(value)
    return values, ""


def decode_or_keep(text: str) -> Any:
    """The one JSON value that the whole text is, or else the text."""
    values, problem = decode_values(text.encode())
    return values[0] if len(values) == 1 and not problem else text


def json_object(text: str) -> dict[str, Any]:
    """Empty unless the whole text is one."""
    value = decode_or_keep(text) if text.lstrip().startswith("{") else None
    return value if isinstance(value, dict) else {}


def as_words(value: object) -> str:
    """Text as it is, nothing for null, and anything else as JSON."""
    if value is None:
        return ""
    return value if isinstance(value, str) else as_json(value)
