"""Keeps a bounded part of a command's output, and cuts it to what a model is sent.

Call the functions that take a redactor in a thread, since its first use is slow.
"""

from typing import NamedTuple

from fieldterm.agent.truncation import safe_cut
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.text import without_colour_codes

MAX_LINES = 2000
MAX_BYTES = 50_000
KEPT_BYTES = 64 * 1024
_STEP_CHARS = 100


class Tail:
    """The last bytes of a stream. The rest is dropped as it arrives."""

    def __init__(self, limit: int = KEPT_BYTES) -> None:
        self.data = bytearray()
        self.total = 0
        self._limit = limit

    def add(self, data: bytes) -> None:
        self.total += len(data)
        self.data += data
        del self.data[: -self._limit]

    @property
    def is_whole(self) -> bool:
        return self.total == len(self.data)

    def text(self) -> str:
        """Return what was kept, without a first line that has lost its start."""
        text = _decode(self.data.copy())  # The stream may grow while a thread reads it.
        if self.is_whole:
            return text
        return text.partition("\n")[2] or text


class HeadAndTail:
    """The first and the last bytes of a stream."""

    def __init__(self) -> None:
        self.head = bytearray()
        self.tail = Tail()

    def add(self, data: bytes) -> None:
        self.head += data[: KEPT_BYTES - len(self.head)]
        self.tail.add(data)


class Excerpt(NamedTuple):
    text: str
    is_cut: bool


def last_lines(
    stream: Tail, redactor: Redactor, max_lines: int = MAX_LINES, max_bytes: int = MAX_BYTES
) -> Excerpt:
    """Return the end of a stream in whole lines, unless its last line alone is too long."""
    text = stream.text()
    lines = text.removesuffix("\n").split("\n")
    start = sum(len(line) + 1 for line in lines[:-max_lines])
    start = max(start, len(text) - len(text.encode()[-max_bytes:].decode(errors="ignore")))
    if start:
        start = _next_line(text, start - 1) or start
    # Half of a secret could not be recognised later, so all of it is left out.
    while safe_cut(redactor, text, start) != start:
        start = _next_line(text, start) or start + _STEP_CHARS
    return Excerpt(text[start:], is_cut=start > 0 or not stream.is_whole)


def last_lines_of_both(stdout: Tail, stderr: Tail, redactor: Redactor) -> tuple[Excerpt, Excerpt]:
    """Share the limits between two streams. Each has half, and what the other does not need."""
    errors = last_lines(
        stderr,
        redactor,
        max(MAX_LINES // 2, MAX_LINES - stdout.data.count(b"\n") - 1),
        max(MAX_BYTES // 2, MAX_BYTES - stdout.total),
    )
    lines_left = max(1, MAX_LINES - errors.text.count("\n"))
    bytes_left = max(1, MAX_BYTES - len(errors.text.encode()))
    return last_lines(stdout, redactor, lines_left, bytes_left), errors


def start_and_end(stream: HeadAndTail, redactor: Redactor, max_bytes: int) -> tuple[str, int]:
    """Return the two ends of a stream, and how many bytes were left out between them."""
    if stream.tail.total <= max_bytes:
        return _decode(stream.head), 0
    half = max_bytes // 2
    head = _decode(stream.head)
    end = len(head.encode()[:half].decode(errors="ignore"))
    end = head.rfind("\n", 0, end) + 1 or end
    first = head[: safe_cut(redactor, head, end)]
    last = last_lines(stream.tail, redactor, max_lines=half, max_bytes=half).text
    if stream.tail.is_whole and len(first) + len(last) >= len(head):  # It was mostly colour codes.
        return head, 0
    omitted = max(0, stream.tail.total - len(first.encode()) - len(last.encode()))
    first = first.removesuffix("\n")
    return f"{first}\n[{omitted:,} bytes left out]\n{last}", omitted


def _next_line(text: str, position: int) -> int:
    """Return where the first line after a position starts, or 0 if there is none."""
    return text.find("\n", position, len(text) - 1) + 1


def _decode(data: bytearray) -> str:
    return without_colour_codes(data.decode(errors="replace"))
