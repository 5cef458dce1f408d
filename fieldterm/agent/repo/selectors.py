"""The line selectors that may follow a path: `:N`, `:A-B`, `:A..B`, `:A+C`, lists, and `:raw`."""

import re
import sys
from dataclasses import dataclass
from typing import NamedTuple

from fieldterm.errors import FieldtermError

END = sys.maxsize
_RANGE = re.compile(r"([0-9]{1,12})(?:(-|\.\.|\+)([0-9]{1,12}))?")


class LineRange(NamedTuple):
    """Lines counted from 1, with both ends included."""

    first: int
    last: int = END

    def __str__(self) -> str:
        return str(self.first) if self.last == END else f"{self.first}-{self.last}"


@dataclass(frozen=True)
class Selector:
    ranges: tuple[LineRange, ...] = ()
    """Sorted, and apart from each other. With none, the whole file is selected."""
    is_raw: bool = False


def parse_selector(text: str) -> Selector:
    """Parse what follows a path, with its first colon. It may be empty."""
    before, *parts = text.split(":")
    lists = [part for part in parts if part != "raw"]
    if before or len(lists) > 1:
        raise _not_a_selector(text)
    ranges = []
    for item in lists[0].split(",") if lists else []:
        match = _RANGE.fullmatch(item.strip())
        if match is None:
            raise _not_a_selector(text)
        first = int(match[1])
        if match[2] is None:
            last = END
        elif match[2] == "+":
            last = first + int(match[3]) - 1
        else:
            last = int(match[3])
        ranges.append(line_range(first, last))
    return Selector(_merged(ranges), "raw" in parts)


def line_range(first: int, last: int) -> LineRange:
    if first < 1:
        raise FieldtermError("Lines are counted from 1.")
    if last < first:
        raise FieldtermError(f"The range from line {first} ends before it starts.")
    return LineRange(first, last)


def _merged(ranges: list[LineRange]) -> tuple[LineRange, ...]:
    merged: list[LineRange] = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1].last + 1:
            merged[-1] = LineRange(merged[-1].first, max(last, merged[-1].last))
        else:
            merged.append(LineRange(first, last))
    return tuple(merged)


def _not_a_selector(text: str) -> FieldtermError:
    return FieldtermError(
        f"'{text}' is not a selector. Use :N, :A-B, :A+COUNT, several with commas, or :raw."
    )
