"""The boxes as a tree, each under its first parent, with a mark for its state."""

from typing import NamedTuple

from rich.style import Style
from rich.text import Text

from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.engine.protocol import Box, BoxState
from fieldterm.errors import describe
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.row_list import RowList

_MARKS: dict[BoxState, str] = {
    "idle": "○",
    "queued": "…",
    "running": "▶",
    "live": "◉",
    "ok": "✓",
    "failed": "✗",
    "interrupted": "■",
    "stopped": "■",
}
_DEEPEST_GUIDE = 10


class BoxRow(NamedTuple):
    box: Box
    guide: str


def state_style(box: Box, ink: ThemeStyles) -> Style:
    if box.state == "failed":
        return ink.error
    if box.state in ("queued", "running", "live"):
        return ink.lens
    return ink.reply if box.state == "ok" and not box.stale else ink.muted


class BoxTree(RowList[BoxRow]):
    def __init__(self, *, id: str) -> None:
        super().__init__(_line, id=id)
        self.by_id: dict[str, Box] = {}

    def show_boxes(self, boxes: list[Box], select: str = "") -> None:
        """The cursor stays with its box, or where that box was."""
        wanted = select or (self.selected.box.id if self.selected else "")
        self.by_id = {box.id: box for box in boxes}
        below: dict[str, list[Box]] = {}
        for box in boxes:
            below.setdefault(next(iter(box.parents), ""), []).append(box)
        rows, pending = [], [(box, "", "") for box in reversed(below.get("", []))]
        while pending:
            box, guide, indent = pending.pop()
            rows.append(BoxRow(box, guide))
            for number, child in enumerate(reversed(below.get(box.id, []))):
                pending.append(
                    (
                        child,
                        indent + ("├ " if number else "└ "),
                        indent + ("│ " if number else "  "),
                    )
                )
        self.show(rows, next((n for n, row in enumerate(rows) if row.box.id == wanted), self.index))

    def failure(self, error: Exception) -> Text:
        return Text.assemble(
            ("The document could not be opened.\n\n", self.ink.strong),
            (escape_controls(describe(error)), self.ink.error),
        )

    def welcome(self, new_key: str, chat_key: str) -> Text:
        ink = self.ink
        return Text.assemble(
            ("No boxes yet.\n\n", ink.strong),
            "A box is a piece of Python that stays live beside your archive, and goes on running"
            " if your connection drops.\n\n",
            (new_key, ink.lens + ink.strong),
            "  makes one. Then try  ",
            ("archive.chats()", ink.code),
            "\n",
            (chat_key, ink.lens + ink.strong),
            "  asks the agent to make one",
        )


def _line(row: BoxRow, width: int, ink: ThemeStyles) -> list[Text]:
    box = row.box
    return [
        Text.assemble(
            (row.guide[-_DEEPEST_GUIDE:], ink.faint),
            (_MARKS[box.state], state_style(box, ink)),
            ("*" if box.stale else " ", ink.warning),
            one_line(box.name, 80),
            (f" +{len(box.parents) - 1}" if len(box.parents) > 1 else "", ink.faint),
        )
    ]
