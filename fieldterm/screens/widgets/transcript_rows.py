"""Divides a branch's blocks into the rows of a transcript.

A row is one block, or a round: a run of tool calls that is summarised on one line. An open round
is followed by a row for each of its blocks. A block's position is its index in the branch.
"""

from bisect import bisect_right

from msgspec import Struct

from fieldterm.chatlog.dialogue import Dialogue
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.rounds import fold_rounds
from fieldterm.chatlog.sources.dialogue import DialogueFinder


class Row(Struct, frozen=True, gc=False):
    """The blocks at the positions from `start` up to, but not including, `stop`."""

    start: int
    stop: int
    inside_round: bool = False

    @property
    def is_round(self) -> bool:
        return self.stop - self.start > 1


class TranscriptRows:
    def __init__(self, blocks: list[Block], open_rounds: set[str]) -> None:
        """`open_rounds` holds the first address of each open round. `toggle_round` updates it."""
        self.blocks = blocks
        self._open_rounds = open_rounds
        self._positions = {block.address: position for position, block in enumerate(blocks)}
        self._dialogue_finder = DialogueFinder(blocks)
        self._dialogue_cache: dict[Row, Dialogue | None] = {}
        self._rows: list[Row] = []
        for start, stop in fold_rounds(blocks):
            row = Row(start, stop)
            self._rows.append(row)
            if open_rounds and self.is_open_round(row):
                self._rows += _rows_inside(row)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Row:
        return self._rows[index]

    def first_block(self, row: Row) -> Block:
        return self.blocks[row.start]

    def blocks_of(self, row: Row) -> list[Block]:
        return self.blocks[row.start : row.stop]

    def dialogue_of(self, row: Row) -> Dialogue | None:
        """Return the plan, question or to-do list that the row shows, if any."""
        if self.is_open_round(row):
            return None  # The rows inside the round show it.
        if row not in self._dialogue_cache:
            self._dialogue_cache[row] = self._dialogue_finder.at(row.start, row.stop)
        return self._dialogue_cache[row]

    def is_open_round(self, row: Row) -> bool:
        return row.is_round and self.first_block(row).address in self._open_rounds

    def position_of(self, address: str | None) -> int | None:
        """Return a block's position, or None if it is not on this branch."""
        return None if address is None else self._positions.get(address)

    def index_at(self, position: int) -> int:
        """Return the index of the row that shows a block: its own row, or its folded round."""
        return bisect_right(self._rows, position, key=lambda row: row.start) - 1

    def toggle_round(self, index: int) -> None:
        row = self._rows[index]
        address = self.first_block(row).address
        after = index + 1
        if self.is_open_round(row):
            del self._rows[after : after + row.stop - row.start]
            self._open_rounds.remove(address)
        else:
            self._rows[after:after] = _rows_inside(row)
            self._open_rounds.add(address)


def _rows_inside(round_row: Row) -> list[Row]:
    positions = range(round_row.start, round_row.stop)
    return [Row(position, position + 1, inside_round=True) for position in positions]
