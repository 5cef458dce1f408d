"""Lets `read_output` go on from where an earlier call stopped."""

import itertools
import time
from dataclasses import dataclass, field

from fieldterm.errors import FieldtermError

_MAX_MARKERS = 64


@dataclass
class Position:
    """How much of one run's output a reader has had."""

    box: str
    run: int = 0
    seen: dict[int, str] = field(default_factory=dict)
    """The text of each entry, by its number. A stream's grows, and a channel's is replaced."""
    unread: list[str] = field(default_factory=list)
    """Lines that were cut off by a limit."""

    def take_new_text(self, run: int, texts: dict[int, str]) -> str:
        if run != self.run:
            self.run, self.seen, self.unread = run, {}, []
        new = [text.removeprefix(self.seen.get(number, "")) for number, text in texts.items()]
        self.seen = texts
        return "".join(new)


class Markers:
    def __init__(self) -> None:
        self._positions: dict[int, Position] = {}
        # Counting from the clock keeps an earlier engine's markers from being taken for ours.
        self._numbers = itertools.count(int(time.time()) % 10**6 * 1000 + 1)

    def add(self, position: Position) -> int:
        marker = next(self._numbers)
        self._positions[marker] = position
        self._positions.pop(marker - _MAX_MARKERS, None)
        return marker

    def position(self, box: str, marker: int) -> Position:
        """Return a copy, so that a marker can be used again. The marker 0 is the start."""
        if not marker:
            return Position(box)
        found = self._positions.get(marker)
        if found is None or found.box != box:
            raise FieldtermError("That marker is too old, or is another box's. Start with since=0.")
        return Position(box, found.run, found.seen, list(found.unread))
