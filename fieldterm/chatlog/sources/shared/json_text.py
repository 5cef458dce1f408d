"""Decoding JSON as programs really write it: with bad bytes, NaN, or several values in a row."""

import json
import re
from typing import Any

import msgspec

from fieldterm.chatlog.json_values import TOO_DEEP, to_json

# An escaped surrogate pair, or half of one (which is captured), or any other escape.
_ESCAPE = re.compile(
    r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\.", re.IGNORECASE
)
_LENIENT_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda name: None)
_SPACE = re.compile(r"[\s\x00\ufeff]*")


def _repair(data: bytes) -> str:
    """Decode JSON text, with U+FFFD in place of bad UTF-8 and of escapes that are not text."""
    text = data.decode("utf-8", "replace")
    if "\\ud" not in text and "\\uD" not in text:
        return text
    return _ESCAPE.sub(lambda escape: "\\ufffd" if escape[1] else escape[0], text)


def decode_values(data: bytes) -> tuple[list[Any], str]:
    """Return the JSON values in `data`, and the problem that stopped the decoding, if any."""
    try:
        return [msgspec.json.decode(data)], ""
    except (ValueError, msgspec.DecodeError, RecursionError):
        pass
    values: list[Any] = []
    text, position = _repair(data), 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        try:
            value, position = _LENIENT_DECODER.raw_decode(text, space.end())
        except RecursionError:
            return values, TOO_DEEP
        except ValueError as error:
            return values, f"not valid JSON ({getattr(error, 'msg', error)})"
        values.append(value)
    return values, ""


def decode_or_keep(text: str) -> Any:
    """Return the value that the text encodes, or the text itself if it is not one JSON value."""
    values, problem = decode_values(text.encode())
    return values[0] if len(values) == 1 and not problem else text


def json_object(text: str) -> dict[str, Any]:
    """Return the JSON object that the text encodes, or {} if it is anything else."""
    value = decode_or_keep(text) if text.lstrip().startswith("{") else None
    return value if isinstance(value, dict) else {}


def text_or_json(value: object) -> str:
    """Return a string as it is, "" for None, and any other value as JSON."""
    if value is None:
        return ""
    return value if isinstance(value, str) else to_json(value)
