"""The field in which a message is typed. It grows with its text, and Enter sends."""

from collections.abc import Callable
from typing import ClassVar

from textual.binding import BindingType
from textual.widgets import TextArea

from fieldterm.screens.keys import key


class MessageInput(TextArea):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "message.send", "Send the message, or take the selected choice", "send"),
        key("ctrl+n,ctrl+j,shift+enter", "message.new_line", "Start a new line"),
        key("up", "message.previous", "Select the previous choice, or scroll up"),
        key("down", "message.next", "Select the next choice, or scroll down"),
        key("pageup", "message.page_up", "Scroll up a page"),
        key("pagedown", "message.page_down", "Scroll down a page"),
    ]

    def __init__(
        self, send: Callable[[], None], steer: Callable[[int, bool], None], *, id: str
    ) -> None:
        """`steer` gets the direction of a key that the text has no use for, and if it is by a page.

        They are calls and not messages, so that a burst of keys is acted on in its order.
        """
        super().__init__(id=id, highlight_cursor_line=False, compact=True)
        self.cursor_blink = False  # An idle screen sends nothing.
        self._send, self._steer = send, steer

    def put(self, text: str) -> None:
        self.text = text
        self.move_cursor(self.document.end)

    def action_send(self) -> None:
        self._send()

    def action_new_line(self) -> None:
        self.insert("\n")

    def action_previous(self) -> None:
        if self.text:
            self.action_cursor_up()
        else:
            self._steer(-1, False)

    def action_next(self) -> None:
        if self.text:
            self.action_cursor_down()
        else:
            self._steer(1, False)

    def action_page_up(self) -> None:
        self._steer(-1, True)

    def action_page_down(self) -> None:
        self._steer(1, True)
