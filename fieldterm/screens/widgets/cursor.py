"""The keys and mouse actions that move a cursor, shared by every list and transcript."""

from typing import ClassVar, Literal

from textual import events
from textual.binding import BindingType
from textual.message import Message

from fieldterm.screens.keys import key
from fieldterm.screens.widgets.canvas import Canvas

End = Literal["start", "end"]

_LINES_PER_WHEEL_STEP = 3


class CursorCanvas(Canvas, can_focus=True):
    """A canvas with a cursor or a scroll position. Subclasses implement the `move_*` methods."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("down,j", "move.down", "Move down"),
        key("up,k", "move.up", "Move up"),
        key("pagedown,ctrl+d", "move.page_down", "Move down a page"),
        key("pageup,ctrl+u", "move.page_up", "Move up a page"),
        key("home,g", "move.first", "Go to the start"),
        key("end,G", "move.last", "Go to the end"),
    ]

    class Moved(Message):
        """The user moved the cursor."""

        def __init__(self, widget: "CursorCanvas", end: End | None = None) -> None:
            super().__init__()
            self.widget = widget
            self.end = end
            """Set if the user asked for the start or the end."""

    @property
    def page_height(self) -> int:
        """The number of lines that a page key moves."""
        return max(1, self.size.height - 2)

    def move_one_step(self, direction: int) -> None:
        """Move down if `direction` is 1, and up if it is -1."""
        self.move_by_lines(direction)

    def move_by_lines(self, lines: int) -> None:
        """Move down by this many lines, or up if the number is negative."""
        raise NotImplementedError

    def move_to_start(self) -> None:
        raise NotImplementedError

    def move_to_end(self) -> None:
        raise NotImplementedError

    def move_to_clicked_line(self, y: int) -> None:
        """Select the row on this line of the widget. A widget without rows does nothing."""

    def announce_move(self, end: End | None = None) -> None:
        """Redraw, and tell the screen that the cursor has moved."""
        self.redraw()
        self.post_message(self.Moved(self, end))

    def action_down(self) -> None:
        self.move_one_step(1)
        self.announce_move()

    def action_up(self) -> None:
        self.move_one_step(-1)
        self.announce_move()

    def action_page_down(self) -> None:
        self.move_by_lines(self.page_height)
        self.announce_move()

    def action_page_up(self) -> None:
        self.move_by_lines(-self.page_height)
        self.announce_move()

    def action_first(self) -> None:
        self.move_to_start()
        self.announce_move("start")

    def action_last(self) -> None:
        self.move_to_end()
        self.announce_move("end")

    def on_mouse_scroll_down(self) -> None:
        self.move_by_lines(_LINES_PER_WHEEL_STEP)
        self.announce_move()

    def on_mouse_scroll_up(self) -> None:
        self.move_by_lines(-_LINES_PER_WHEEL_STEP)
        self.announce_move()

    def on_click(self, event: events.Click) -> None:
        self.move_to_clicked_line(event.y)
        self.announce_move()
