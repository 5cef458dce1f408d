"""The tree of a document's boxes. Each box is under its first parent, with a mark for its state."""

from typing import NamedTuple

from rich.style import Style
from rich.text import Text

from fieldterm.chatlog.text import one_line
from fieldterm.engine.protocol import Box, BoxState
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.row_list import RowList

_STATE_MARKS: dict[BoxState, str] = {
    "idle": "○",
    "queued": "…",
    "running": "▶",
    "live": "◉",
    "ok": "✓",
    "failed": "✗",
    "interrupted": "■",
    "stopped": "■",
}
_MAX_GUIDE_WIDTH = 10


class BoxRow(NamedTuple):
    box: Box
    guide: str
    """The lines of the tree that are drawn before the box."""


class BoxTree(RowList[BoxRow]):
    def __init__(self, *, id: str) -> None:
        super().__init__(_box_row, id=id)
        self.by_id: dict[str, Box] = {}

    def show_boxes(self, boxes: list[Box], select_id: str = "") -> None:
        """Without `select_id`, the cursor stays on its box, or in its place if the box is gone."""
        if not select_id and self.selected:
            select_id = self.selected.box.id
        self.by_id = {box.id: box for box in boxes}
        rows = _tree_rows(boxes)
        ids = [row.box.id for row in rows]
        self.show(rows, ids.index(select_id) if select_id in ids else self.index)


def state_style(box: Box, theme: ThemeStyles) -> Style:
    if box.state == "failed":
        return theme.error
    if box.state in ("queued", "running", "live"):
        return theme.lens
    if box.state == "ok" and not box.stale:
        return theme.reply
    return theme.muted


def _tree_rows(boxes: list[Box]) -> list[BoxRow]:
    """Order the boxes depth first."""
    roots = []
    children: dict[str, list[Box]] = {}
    for box in boxes:
        if box.parents:
            children.setdefault(box.parents[0], []).append(box)
        else:
            roots.append(box)

    rows = []
    stack = [(BoxRow(box, ""), "") for box in reversed(roots)]
    while stack:
        row, indent = stack.pop()
        rows.append(row)
        siblings = children.get(row.box.id, [])
        for child in reversed(siblings):
            if child is siblings[-1]:
                stack.append((BoxRow(child, f"{indent}└ "), f"{indent}  "))
            else:
                stack.append((BoxRow(child, f"{indent}├ "), f"{indent}│ "))
    return rows


def _box_row(row: BoxRow, width: int, theme: ThemeStyles) -> list[Text]:
    box = row.box
    line = Text.assemble(
        (row.guide[-_MAX_GUIDE_WIDTH:], theme.faint),
        (_STATE_MARKS[box.state], state_style(box, theme)),
        ("*" if box.stale else " ", theme.warning),
        one_line(box.name, 80),
    )
    if len(box.parents) > 1:
        line.append(f" +{len(box.parents) - 1}", theme.faint)
    return [line]
