"""Streaming the objects of a huge JSON array, carrying on after a damaged one.

A streaming parser gives up at the first error, so the standard parser is used on a sliding window
instead: it says where a value ends or goes wrong, and reading resumes at the next whole record.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from fieldterm.chatlog.json_values import TOO_DEEP, is_too_deep
from fieldterm.chatlog.limits import MAX_LINE_BYTES, MAX_NESTING
from fieldterm.chatlog.sources.shared.encoding import UTF16_MARKS
from fieldterm.chatlog.sources.shared.json_text import decode_values

CHUNK_BYTES = 1 << 20
# Keeps nothing of what it parses: it only finds the end.
_MEASURER = json.JSONDecoder(strict=False, object_pairs_hook=len, parse_int=len, parse_float=len)
_BETWEEN = re.compile(r"[\s\x00,\[\]]*")
_OBJECT_START = re.compile(r'\{\s*"')
_MANY_OPENERS = re.compile(rf"(?:[^\[{{]*+[\[{{]){{{MAX_NESTING}}}")
_PART_OF_A_TOKEN = re.compile(r"[\w\\.+-]*[\s\x00]*")
_CUT_OFF = "the file is cut off"
# An error this near the window's end may be a token that the next chunk completes.
_MARGIN = 256


class _Unlined(str):
    """For each error the parser counts the lines before it, which is slow if errors are many."""

    def count(self, *arguments: Any) -> int:
        return 0

    rfind = count


class _Window:
    """The unread part of a stream, one character for each UTF-8 byte."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.text, self.at, self.dropped = "", 0, 0
        self._stream = stream
        start = stream.read(len(codecs.BOM_UTF8))
        utf16 = start.startswith(UTF16_MARKS)
        self._utf16 = codecs.getincrementaldecoder("utf-16")("replace") if utf16 else None
        self.text = self._as_text(start.removeprefix(codecs.BOM_UTF8))
        self.grow()

    def grow(self) -> bool:
        """Drop what is before `at` and read on; False at the end of the stream."""
        held = len(self.text) - self.at
        more = self._as_text(self._stream.read(max(CHUNK_BYTES, min(held, MAX_LINE_BYTES - held))))
        if more:
            self.dropped += self.at
            self.text, self.at = _Unlined(self.text[self.at :] + more), 0
        return bool(more)

    def _as_text(self, data: bytes) -> str:
        return (self._utf16.decode(data).encode() if self._utf16 else data).decode("latin-1")

    def skip_between(self) -> str:
        """Pass the commas and brackets before the next value; returns the last bracket."""
        last = ""
        while between := _BETWEEN.match(self.text, self.at):
            last, self.at = between[0].rstrip(", \t\r\n\0")[-1:] or last, between.end()
            if self.at < len(self.text) or not self.grow():
                break
        return last

    def seek_object(self) -> bool:
        while not (found := _OBJECT_START.search(self.text, self.at)):
            self.at = max(self.at, len(self.text) - _MARGIN)
            if not self.grow():
                return False
        self.at = found.start()
        return True

    def measure(self) -> tuple[int, str]:
        """Where the value at `at` ends; or where to look for another, and what is wrong."""
        too_large = f"larger than {MAX_LINE_BYTES >> 20} MB"
        while True:
            try:
                end = _MEASURER.raw_decode(self.text, self.at)[1]
                return end, too_large if end - self.at > MAX_LINE_BYTES else ""
            except RecursionError:
                openers = _MANY_OPENERS.match(self.text, self.at)
                return openers.end() if openers else self.at + 1, TOO_DEEP
            except json.JSONDecodeError as error:
                cause, where = error.msg, error.pos
            unfinished = cause.startswith("Unterminated")
            if unfinished or where > len(self.text) - _MARGIN:
                if len(self.text) - self.at >= MAX_LINE_BYTES:
                    return len(self.text), too_large
                if self.grow():
                    continue
                if unfinished or _PART_OF_A_TOKEN.fullmatch(self.text, where):
                    return len(self.text), _CUT_OFF
            # A lost quote or bracket is noticed only just inside the next record.
            resume = max(str.rfind(self.text, "{", self.at, where + 1), self.at + 1)
            return resume, f"not valid JSON ({cause.removesuffix(' at')})"


def records(
    stream: IO[bytes], key: str, report: Callable[[str], None]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each conversation, an object that has `key`, with its place for use in a message.

    They may stand in an array, alone, one after another, or under `{"conversations": [`.
    """
    window, marker = _Window(stream), f'"{key}"'
    wrapper = re.search(r'"conversations"\s*:\s*(?=\[)', window.text.partition(marker)[0])
    if wrapper:
        window.at = wrapper.end()
    number, in_array, reported_until = 0, False, 0
    # Once lost, any object may be the next record or only a piece of the damaged one.
    lost = False
    while not lost or window.seek_object():
        if not lost:
            last = window.skip_between()
            in_array = last != "]" and (in_array or last == "[")
            if window.at == len(window.text):
                if in_array:
                    report(f"{_CUT_OFF} after conversation {number}")
                return
            if lost := bool(wrapper and last == "]"):
                continue
        end, problem = window.measure()
        start, window.at = window.at, end
        first_key = window.text.find(marker, start, end)
        if lost and first_key < 0:
            continue
        if not problem:
            record, problem = _decode(window.text[start:end].encode("latin-1"), key)
        if not problem:
            number, lost = number + 1, False
            yield f"conversation {number}", record
            continue
        if lost and (problem == _lacks(key) or window.dropped + start < reported_until):
            window.at = start + 1
            continue
        number += 1
        report(f"conversation {number}{_title(window.text, start, end)}: {problem}")
        lost = window.text[start] != "{" or problem != _lacks(key)
        if lost and (second_key := window.text.find(marker, max(start, first_key) + 1, end)) > 0:
            # A list that was never closed has swallowed the records after it.
            window.at, reported_until = start + 1, window.dropped + second_key


def _lacks(key: str) -> str:
    return f"it has no '{key}'"


def _decode(data: bytes, key: str) -> tuple[dict[str, Any], str]:
    if is_too_deep(data):
        return {}, TOO_DEEP
    values, problem = decode_values(data)
    if problem or not isinstance(values[0], dict) or key not in values[0]:
        return {}, problem or _lacks(key)
    return values[0], ""


def _title(text: str, start: int, end: int) -> str:
    """Helps a person to tell which conversation was lost."""
    opening = text[start : min(end, start + 2000)]
    found = re.search(r'"(?:title|name)"\s*:\s*("(?:[^"\\]|\\.){1,200}")', opening)
    values = decode_values(found[1].encode("latin-1"))[0] if found else []
    return f" ({values[0][:60]!r})" if values else ""
