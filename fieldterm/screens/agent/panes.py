"""Lays out the chat's transcript, and beside it either the boxes or the tree of branches."""

from textual.containers import Horizontal
from textual.widget import Widget

from fieldterm.screens.agent.boxes_pane import BoxesPane
from fieldterm.screens.widgets.branch_tree import BranchTree
from fieldterm.screens.widgets.transcript import Transcript


class ChatPanes(Horizontal):
    def __init__(self, transcript: Transcript, tree: BranchTree, boxes: BoxesPane) -> None:
        super().__init__(transcript, tree, boxes, id="panes")
        self.keeps_tree = False
        """Whether the tree stays in place of the boxes when it loses the focus."""
        self._transcript = transcript
        self._tree = tree
        self._boxes = boxes
        tree.display = boxes.display = False

    def visible_panes(self, focused: Widget | None, is_narrow: bool) -> dict[Widget, bool]:
        """A narrow screen has room for one pane, which is the tree only while it has the focus."""
        shows_tree = focused is self._tree or (self.keeps_tree and not is_narrow)
        return {
            self._transcript: not (is_narrow and shows_tree),
            self._tree: shows_tree,
            self._boxes: not shows_tree and self._has_room_for_boxes(is_narrow),
        }

    def next_pane(self, focused: Widget | None, is_narrow: bool) -> tuple[Widget | None, str]:
        """Return the pane that Tab goes to, with its name. None is the message field."""
        order: list[tuple[Widget | None, str]] = []
        if self._tree.items:
            order += [(self._transcript, "transcript"), (self._tree, "tree")]
        if self._has_room_for_boxes(is_narrow) and not self.keeps_tree:
            order += [(self._boxes.boxes, "boxes"), (self._boxes.output, "output")]
        order.append((None, "message"))
        panes = [pane for pane, _ in order]
        if focused and focused in panes:
            return order[panes.index(focused) + 1]
        return order[0]

    def _has_room_for_boxes(self, is_narrow: bool) -> bool:
        return not is_narrow and self._boxes.box is not None
