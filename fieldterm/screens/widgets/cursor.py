"""The keys that move a cursor, the same in every list and transcript."""

from typing import ClassVar

from textual import events
from textual.binding import BindingType
from textual.message import Message

from fieldterm.screens.keys import key
from fieldterm.screens.widgets.canvas import Canvas


class CursorCanvas(Canvas, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("down,j", "move.down", "Move down"),
        key("up,k", "move.up", "Move up"),
        key("pagedown,ctrl+d", "move.page_down", "Move down a page"),
        key("pageup,ctrl+u", "move.page_up", "Move up a page"),
        key("home,g", "move.first", "Go to the start"),
        key("end,G", "move.last", "Go to the end"),
    ]

    class Moved(Message):
        """The person moved the cursor."""

        def __init__(self, widget: "CursorCanvas") -> None:
            super().__init__()
            self.widget = widget

    def step(self, direction: int) -> None:
        self.page(direction)

    def page(self, lines: int) -> None:
        raise NotImplementedError

    def jump(self, to_end: bool) -> None:
        raise NotImplementedError

    def point_at(self, y: int) -> None:
        """A click on this line. Where there are no rows to select, it only takes the focus."""

    def moved(self) -> None:
        self.redraw()
        self.post_message(self.Moved(self))

    def action_down(self) -> None:
        self.step(1)
        self.moved()

    def action_up(self) -> None:
        self.step(-1)
        self.moved()

    def action_page_down(self) -> None:
        self.page(max(1, self.size.height - 2))
        self.moved()

    def action_page_up(self) -> None:
        self.page(-max(1, self.size.height - 2))
        self.moved()

    def action_first(self) -> None:
        self.jump(to_end=False)
        self.moved()

    def action_last(self) -> None:
        self.jump(to_end=True)
        self.moved()

    def on_mouse_scroll_down(self) -> None:
        self.page(3)
        self.moved()

    def on_mouse_scroll_up(self) -> None:
        self.page(-3)
        self.moved()

    def on_click(self, event: events.Click) -> None:
        self.point_at(event.y)
        self.moved()
