"""A chat's turns and forks, with the branch on screen drawn bright."""

from bisect import bisect_right

from rich.text import Text

from fieldterm.chatlog.branches import TreeRow
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.text import one_line
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.row_list import RowList
from fieldterm.screens.widgets.transcript import Transcript

_DEEPEST_GUIDE = 12


class BranchTree(RowList[TreeRow]):
    def __init__(self, *, id: str) -> None:
        super().__init__(self._line, id=id)
        self._current: frozenset[str] = frozenset()
        self._followed: object = None
        self._on_screen: list[tuple[int, int]] = []
        """For each row on the shown branch: its block's place there, and its index here."""
        self._shown_nodes: set[str] = set()

    def show_chat(self, chat: Chat, rows: list[TreeRow]) -> None:
        self._current, self._followed = chat.on_head, None
        self.show(rows, self.index)

    def follow(self, transcript: Transcript, *, move: bool = True) -> None:
        """Light the transcript's branch, and with `move` select the turn that it is at."""
        rows = transcript.rows
        if rows is not self._followed:
            self._followed = rows
            places = (rows.place_of(row.block.address) if row.block else None for row in self.items)
            self._on_screen = sorted((p, n) for n, p in enumerate(places) if p is not None)
            self._shown_nodes = {self.items[index].node.id for _, index in self._on_screen}
        if move and rows and self._on_screen:
            after = bisect_right(self._on_screen, (rows[transcript.cursor].start, len(self.items)))
            self.index = self._on_screen[max(0, after - 1)][1]
        self.redraw()

    def _line(self, row: TreeRow, width: int, ink: ThemeStyles) -> list[Text]:
        guide = row.guide if len(row.guide) <= _DEEPEST_GUIDE else f"…{row.guide[-_DEEPEST_GUIDE:]}"
        mark = ("● ", ink.reply) if row.node.id in self._current else ("○ ", ink.muted)
        words = (
            row.block.body or row.block.kind if row.block else row.node.label or "(empty branch)"
        )
        name = f"{row.node.label}: " if row.block and row.node.label else ""
        line = Text.assemble((guide, ink.faint), mark, (f"{row.number or '↻'} ", ink.muted))
        shown = row.node.id in self._shown_nodes
        return [line.append(one_line(name + words[:500], width), None if shown else ink.muted)]
