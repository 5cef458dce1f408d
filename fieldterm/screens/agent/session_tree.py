"""The tree of a live chat: its requests and forks, with each sub-agent under its request."""

from collections import defaultdict
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual.binding import BindingType

from fieldterm.agent.children.labels import STATE_MARKS, state_label
from fieldterm.agent.children.model import ChildInfo
from fieldterm.chatlog.branches import TreeRow, tree_rows
from fieldterm.chatlog.text import one_line
from fieldterm.screens.agent.child_actions import (
    ask_and_cancel,
    ask_and_steer,
    can_cancel,
    can_steer,
)
from fieldterm.screens.agent.live_chat import LiveChat
from fieldterm.screens.keys import key
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.branch_tree import BranchTree
from fieldterm.screens.widgets.canvas import left_and_right


class ChildRow(TreeRow):
    """Its node is that of the row above, under which it was started."""

    child: ChildInfo


class SessionTree(BranchTree):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("s", "children.steer", "Send the sub-agent a message", "steer"),
        key("x", "children.cancel", "Cancel the sub-agent", "cancel"),
    ]

    def __init__(self, live: LiveChat, *, id: str) -> None:
        super().__init__(id=id)
        self._live = live

    @property
    def selected_child(self) -> ChildInfo | None:
        row = self.selected
        return row.child if isinstance(row, ChildRow) else None

    def show_session(self) -> None:
        """Show the chat as it is now. A cursor on a sub-agent stays on it."""
        selected = self.selected_child
        self.show_chat(self._live.chat, _with_children(tree_rows(self._live.chat), self._live))
        if selected:
            self.select_child(selected)

    def select_child(self, child: ChildInfo) -> None:
        for index, row in enumerate(self.items):
            if isinstance(row, ChildRow) and row.child.id == child.id:
                self.select(index)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        child = self.selected_child
        if action == "steer":
            return child is not None and can_steer(self.app, child)
        if action == "cancel":
            return child is not None and can_cancel(self.app, child)
        return True

    def action_steer(self) -> None:
        if child := self.selected_child:
            self.app.start_worker(self, lambda: ask_and_steer(self.app, self._live.box, child))

    def action_cancel(self) -> None:
        if child := self.selected_child:
            self.app.start_worker(self, lambda: ask_and_cancel(self.app, self._live.box, child))

    def _tree_row(self, row: TreeRow, width: int, theme: ThemeStyles) -> list[Text]:
        if not isinstance(row, ChildRow):
            return super()._tree_row(row, width, theme)
        child = row.child
        style = state_style(child, theme)
        left = Text.assemble(
            (row.guide, theme.faint),
            (f"{STATE_MARKS[child.state]} ", style),
            one_line(child.title, 100),
            (f"  {one_line(child.type, 40)}", theme.muted),
        )
        state = Text(one_line(state_label(child), max(12, width // 2)), style)
        return [left_and_right(left, state, width)]


def state_style(child: ChildInfo, theme: ThemeStyles) -> Style:
    styles = {
        "running": theme.reply,
        "asking": theme.warning,
        "failed": theme.error,
        "retired": theme.error,
    }
    return styles.get(child.state, theme.muted)


def _with_children(rows: list[TreeRow], live: LiveChat) -> list[TreeRow]:
    if not live.children:
        return rows
    row_nodes = {row.node.id for row in rows}
    by_node: dict[str | None, list[ChildInfo]] = defaultdict(list)
    for child in live.children:
        record = live.tree.children.get(child.id)
        node = record.node if record and record.node in live.chat.nodes else live.chat.head
        while node is not None and node not in row_nodes:
            node = live.chat.nodes[node].parent
        by_node[node].append(child)

    joined = []
    for row in rows:
        joined.append(row)
        guide = row.guide.replace("├─", "│ ") + "  "
        joined += [
            ChildRow(row.node, None, guide, 0, each) for each in by_node.pop(row.node.id, [])
        ]
    if rows:  # A turn that mail began in an empty chat has no request above it.
        joined[:0] = [ChildRow(rows[0].node, None, "", 0, each) for each in by_node[None]]
    return joined
