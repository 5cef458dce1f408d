"""Which rows a branch makes, with its rounds of tool calls folded or open."""

from bisect import bisect_right

from msgspec import Struct

from fieldterm.chatlog.dialogue import Dialogue
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.rounds import fold_rounds
from fieldterm.chatlog.sources.dialogue import DialogueFinder


class Row(Struct, frozen=True, gc=False):
    start: int
    stop: int
    inside_round: bool = False

    @property
    def is_round(self) -> bool:
        return self.stop - self.start > 1


class Rows:
    def __init__(self, blocks: list[Block], open_rounds: set[str]) -> None:
        """`open_rounds` holds the first address of each open round, and is kept up to date."""
        self.blocks = blocks
        self._open = open_rounds
        self._places = {block.address: place for place, block in enumerate(blocks)}
        self._dialogues = DialogueFinder(blocks)
        self._dialogue_of: dict[Row, Dialogue | None] = {}
        self._rows: list[Row] = []
        for start, stop in fold_rounds(blocks):
            self._rows.append(row := Row(start, stop))
            if open_rounds and self.is_open(row):
                self._rows += _members(row)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Row:
        return self._rows[index]

    def blocks_of(self, row: Row) -> list[Block]:
        return self.blocks[row.start : row.stop]

    def dialogue_of(self, row: Row) -> Dialogue | None:
        """Its plan, question or to-do list. An open round leaves the list to its members."""
        if self.is_open(row):
            return None
        if row not in self._dialogue_of:
            self._dialogue_of[row] = self._dialogues.at(row.start, row.stop)
        return self._dialogue_of[row]

    def is_open(self, row: Row) -> bool:
        return row.is_round and self.blocks[row.start].address in self._open

    def place_of(self, address: str) -> int | None:
        return self._places.get(address)

    def index_at(self, place: int) -> int:
        """The row that shows a block: its own, or that of the round it is folded into."""
        return bisect_right(self._rows, place, key=lambda row: row.start) - 1

    def toggle_round(self, index: int) -> None:
        row = self._rows[index]
        if self.is_open(row):
            del self._rows[index + 1 : index + 1 + row.stop - row.start]
        else:
            self._rows[index + 1 : index + 1] = _members(row)
        self._open ^= {self.blocks[row.start].address}


def _members(row: Row) -> list[Row]:
    return [Row(place, place + 1, inside_round=True) for place in range(row.start, row.stop)]
