"""The field for a message to the agent. It grows with its text, and Enter sends."""

from collections.abc import Callable
from typing import ClassVar

from textual.binding import BindingType
from textual.widgets import TextArea

from fieldterm.screens.keys import key


class MessageInput(TextArea):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "message.send", "Send the message, or take the selected choice", "send"),
        key("ctrl+n,ctrl+j,shift+enter", "message.new_line", "Start a new line"),
        key("up", "message.previous", "Select the previous choice, or recall an older message"),
        key("down", "message.next", "Select the next choice, or recall a newer message"),
        key("pageup", "message.page_up", "Scroll up a page"),
        key("pagedown", "message.page_down", "Scroll down a page"),
    ]

    def __init__(
        self,
        *,
        send: Callable[[], None],
        move_line: Callable[[int], None],
        move_page: Callable[[int], None],
        id: str,
    ) -> None:
        """`move_line` and `move_page` get the direction of a key that the text does not use.

        These are callbacks and not messages, so that a burst of keys is handled in order.
        """
        super().__init__(id=id, highlight_cursor_line=False, compact=True)
        self.cursor_blink = False  # An idle screen should send nothing to the terminal.
        self._send = send
        self._move_line = move_line
        self._move_page = move_page

    def set_text(self, text: str) -> None:
        self.text = text
        self.move_cursor(self.document.end)

    def action_send(self) -> None:
        self._send()

    def action_new_line(self) -> None:
        self.insert("\n")

    def action_previous(self) -> None:
        if self.navigator.is_first_wrapped_line(self.cursor_location):
            self._move_line(-1)
        else:
            self.action_cursor_up()

    def action_next(self) -> None:
        if self.navigator.is_last_wrapped_line(self.cursor_location):
            self._move_line(1)
        else:
            self.action_cursor_down()

    def action_page_up(self) -> None:
        self._move_page(-1)

    def action_page_down(self) -> None:
        self._move_page(1)
