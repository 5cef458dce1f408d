"""The tree of a chat's requests and forks, shown beside its transcript."""

from bisect import bisect_right

from rich.text import Text

from fieldterm.chatlog.branches import TreeRow
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.text import one_line
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.row_list import RowList
from fieldterm.screens.widgets.transcript import Transcript
from fieldterm.screens.widgets.transcript_rows import TranscriptRows

_MAX_GUIDE_WIDTH = 12


class BranchTree(RowList[TreeRow]):
    """Rows that are not on the transcript's branch are dimmed."""

    def __init__(self, *, id: str) -> None:
        super().__init__(self._tree_row, id=id)
        self._head_node_ids: frozenset[str] = frozenset()
        self._transcript_rows: TranscriptRows | None = None
        self._shown_branch: list[tuple[int, int]] = []
        """For each row on the transcript's branch: its block's position, and its index here."""
        self._shown_node_ids: set[str] = set()

    def show_chat(self, chat: Chat, rows: list[TreeRow]) -> None:
        self._head_node_ids = chat.on_head
        self._transcript_rows = None
        self.show(rows, self.index)

    def follow(self, transcript: Transcript, *, move_cursor: bool = True) -> None:
        """Highlight the transcript's branch, and select the request that its cursor is under."""
        rows = transcript.rows
        if rows is not self._transcript_rows:
            self._transcript_rows = rows
            self._find_shown_branch(rows)
        if move_cursor and rows and self._shown_branch:
            position = rows[transcript.cursor].start
            after = bisect_right(self._shown_branch, position, key=lambda pair: pair[0])
            _, self.index = self._shown_branch[max(0, after - 1)]
        self.redraw()

    def _find_shown_branch(self, transcript_rows: TranscriptRows) -> None:
        self._shown_branch = []
        self._shown_node_ids = set()
        for index, row in enumerate(self.items):
            position = transcript_rows.position_of(row.block.address) if row.block else None
            if position is not None:
                self._shown_branch.append((position, index))
                self._shown_node_ids.add(row.node.id)
        self._shown_branch.sort()

    def _tree_row(self, row: TreeRow, width: int, theme: ThemeStyles) -> list[Text]:
        guide = row.guide
        if len(guide) > _MAX_GUIDE_WIDTH:
            guide = f"…{guide[-_MAX_GUIDE_WIDTH:]}"
        mark = ("● ", theme.reply) if row.node.id in self._head_node_ids else ("○ ", theme.muted)
        line = Text.assemble((guide, theme.faint), mark, (f"{row.number or '↻'} ", theme.muted))
        style = None if row.node.id in self._shown_node_ids else theme.muted
        return [line.append(one_line(_label(row), width), style)]


def _label(row: TreeRow) -> str:
    if row.block is None:
        return row.node.label or "(empty branch)"
    text = (row.block.body or row.block.kind)[:500]
    return f"{row.node.label}: {text}" if row.node.label else text
