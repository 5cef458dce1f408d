"""Streaming the objects of a huge JSON array, and carrying on after a damaged one.

A streaming parser gives up at the first error, so the standard parser is used on a sliding window
instead: it says where a value ends or goes wrong, and reading resumes at the next whole object.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from fieldterm.chatlog.json_values import TOO_DEEP, is_too_deep
from fieldterm.chatlog.limits import MAX_LINE_BYTES, MAX_NESTING
from fieldterm.chatlog.sources.shared.json_text import decode_values
from fieldterm.text import REPLACEMENT_CHARACTER

CHUNK_BYTES = 1 << 20
# This parser is used only to find where a value ends, so it keeps nothing of what it parses.
_END_FINDER = json.JSONDecoder(strict=False, object_pairs_hook=len, parse_int=len, parse_float=len)
_SEPARATORS = re.compile(r"[\s\x00,\[\]]*")
_OBJECT_START = re.compile(r'\{\s*"')
_TOO_MANY_BRACKETS = re.compile(rf"(?:[^\[{{]*+[\[{{]){{{MAX_NESTING}}}")
_PARTIAL_TOKEN = re.compile(r"[\w\\.+-]*[\s\x00]*")
_CUT_OFF = "the file is cut off"
# An error this near the window's end may be a token that the next chunk completes.
_MARGIN = 256


class _TextWithoutLines(str):
    """Stops the parser from counting the lines before each error, which is slow if many occur."""

    def count(self, *arguments: Any) -> int:
        return 0

    rfind = count


class _Window:
    """The unread part of a stream, as text with one character for each UTF-8 byte."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.text = ""
        self.position = 0
        self.offset = 0
        """Where `text` starts in the stream."""
        self.grow()

    def grow(self) -> bool:
        """Drop the text before `position`, and read more. Returns False at the stream's end."""
        unread = len(self.text) - self.position
        size = max(CHUNK_BYTES, min(unread, MAX_LINE_BYTES - unread))
        more = self._stream.read(size)
        if len(more) < size:  # If the file ends in half a character, it is cut off, not invalid.
            more = more.removesuffix(REPLACEMENT_CHARACTER.encode())
        if not more:
            return False
        self.offset += self.position
        self.text = _TextWithoutLines(self.text[self.position :] + more.decode("latin-1"))
        self.position = 0
        return True

    def skip_separators(self) -> str:
        """Skip the commas and brackets before the next value, and return the last bracket."""
        last_bracket = ""
        while separators := _SEPARATORS.match(self.text, self.position):
            last_bracket = separators[0].rstrip(", \t\r\n\0")[-1:] or last_bracket
            self.position = separators.end()
            if self.position < len(self.text) or not self.grow():
                break
        return last_bracket

    def seek_object(self) -> bool:
        """Move to whatever next looks like the start of an object. Returns False if none does."""
        while not (match := _OBJECT_START.search(self.text, self.position)):
            self.position = max(self.position, len(self.text) - _MARGIN)
            if not self.grow():
                return False
        self.position = match.start()
        return True

    def find_end(self) -> tuple[int, str]:
        """Return where the value at `position` ends, and "".

        For a damaged value, return where to look for the next one, and what is wrong.
        """
        too_large = f"larger than {MAX_LINE_BYTES >> 20} MB"
        while True:
            try:
                _, end = _END_FINDER.raw_decode(self.text, self.position)
                return end, (too_large if end - self.position > MAX_LINE_BYTES else "")
            except RecursionError:
                brackets = _TOO_MANY_BRACKETS.match(self.text, self.position)
                return (brackets.end() if brackets else self.position + 1), TOO_DEEP
            except json.JSONDecodeError as error:
                cause, error_position = error.msg, error.pos
            is_in_string = cause.startswith("Unterminated")
            if is_in_string or error_position > len(self.text) - _MARGIN:
                if len(self.text) - self.position >= MAX_LINE_BYTES:
                    return len(self.text), too_large
                if self.grow():
                    continue
                if is_in_string or _PARTIAL_TOKEN.fullmatch(self.text, error_position):
                    return len(self.text), _CUT_OFF
            # A lost quote or bracket is noticed only just inside the next object.
            last_brace = str.rfind(self.text, "{", self.position, error_position + 1)
            resume_at = max(last_brace, self.position + 1)
            return resume_at, f"not valid JSON ({cause.removesuffix(' at')})"


def stream_objects(
    stream: IO[bytes], key: str, report: Callable[[str], None]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each object that has `key` from a UTF-8 stream, with a label like `conversation 3`.

    The objects may be in an array, alone, one after another, or under `{"conversations": [`.
    """
    window = _Window(stream)
    quoted_key = f'"{key}"'
    lacks_key = f"it has no '{key}'"
    wrapper = re.search(r'"conversations"\s*:\s*(?=\[)', window.text.partition(quoted_key)[0])
    if wrapper:
        window.position = wrapper.end()
    number = 0
    reported_until = 0
    in_array = False
    # While recovering from damage, an object may be the next one or part of the damaged one.
    is_recovering = False
    while not is_recovering or window.seek_object():
        if not is_recovering:
            last_bracket = window.skip_separators()
            if last_bracket in ("[", "]"):
                in_array = last_bracket == "["
            if window.position == len(window.text):
                if in_array:
                    report(f"{_CUT_OFF} after conversation {number}")
                return
            if wrapper and last_bracket == "]":
                is_recovering = True
                continue

        end, problem = window.find_end()
        start = window.position
        window.position = end
        first_key = window.text.find(quoted_key, start, end)
        if is_recovering and first_key < 0:
            continue
        if not problem:
            value, problem = _decode(window.text[start:end].encode("latin-1"))
            if isinstance(value, dict) and key in value:
                number += 1
                is_recovering = False
                yield f"conversation {number}", value
                continue
            problem = problem or lacks_key

        if is_recovering and (problem == lacks_key or window.offset + start < reported_until):
            window.position = start + 1
            continue
        number += 1
        report(f"conversation {number}{_title_hint(window.text, start, end)}: {problem}")
        is_recovering = window.text[start] != "{" or problem != lacks_key
        if is_recovering:
            second_key = window.text.find(quoted_key, max(start, first_key) + 1, end)
            if second_key > 0:  # A list that was never closed has swallowed the objects after it.
                window.position = start + 1
                reported_until = window.offset + second_key


def _decode(data: bytes) -> tuple[Any, str]:
    """Return the value and "", or None and what is wrong with it."""
    if is_too_deep(data):
        return None, TOO_DEEP
    values, problem = decode_values(data)
    return (None, problem) if problem else (values[0], "")


def _title_hint(text: str, start: int, end: int) -> str:
    """Return a damaged conversation's title in brackets, so that the user can tell which it is."""
    opening = text[start : min(end, start + 2000)]
    match = re.search(r'"(?:title|name)"\s*:\s*("(?:[^"\\]|\\.){1,200}")', opening)
    if not match:
        return ""
    titles, _ = decode_values(match[1].encode("latin-1"))
    return f" ({titles[0][:60]!r})" if titles else ""
