"""Finds out which graphics protocol the terminal has.

textual-image asks as it is imported, before the app can start, and waits 0.1 s. That loses keys,
and is too short for SSH. We ask when the first picture is shown, and take the replies out of
Textual's input, however late they come.
"""

import asyncio
import fcntl
import os
import re
import struct
import subprocess
import termios
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from textual._xterm_parser import XTermParser
from textual.drivers import linux_driver
from textual.message import Message

# The terminal's name, the size of a cell, and the device attributes. Every terminal answers the
# last, so that answer ends the wait.
_QUERY = "\x1b[>q\x1b[16t\x1b[c"
_REPLY = re.compile(
    r"\x1bP>\|(?P<name>[ -~]*)\x1b\\"
    r"|\x1b\[6;(?P<height>\d{1,4});(?P<width>\d{1,4})t"
    r"|\x1b\[\?(?P<attributes>[\d;]*)c"
)
_START_OF_REPLY = re.compile(r"\x1b(P(>(\|[ -~]{0,200}\x1b?)?)?|\[(6(;[\d;]*)?|\?[\d;]*)?)\Z")
_REPLY_SECONDS = 3
_SIXEL_ATTRIBUTE = "4"
# Others accept kitty's protocol, but not the Unicode placeholders that let a picture scroll.
_KITTY_NAME = re.compile(r"ghostty|kitty\((?!0\.(1?\d|2[0-7])\.)")
_USUAL_CELL_SIZE = (10, 20)


class Graphics(NamedTuple):
    protocol: str
    """"kitty", "sixel" or "blocks"."""
    cell_size: tuple[int, int] = _USUAL_CELL_SIZE
    """The width and the height of a character, in pixels."""
    in_tmux: bool = False


class Terminal:
    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._name = ""
        self._attributes: list[str] = []
        self._cell_size: tuple[int, int] | None = None
        self._asking: asyncio.Task[None] | None = None
        self._answered = asyncio.Event()
        self._unfinished_reply = ""

    def intercept_replies(self) -> None:
        """Call this before the app starts. Textual would take a reply for typed keys."""
        linux_driver.XTermParser = partial(_FilteredParser, self.without_replies)  # type: ignore

    async def graphics(self, setting: str) -> Graphics:
        """Return how to draw. `setting` is a protocol, or "auto"."""
        if setting == "blocks":
            return Graphics("blocks")
        if self._asking is None:
            self._asking = asyncio.create_task(self._ask())
        await asyncio.shield(self._asking)

        in_tmux = bool(os.environ.get("TMUX"))
        cell_size = _cell_size_of_tty() or self._cell_size
        # tmux claims Sixel whatever the terminal outside it has, and keeps only a few images.
        may_be_tmux = in_tmux or self._name.startswith("tmux")
        if setting != "auto":
            protocol = setting
        elif _KITTY_NAME.match(self._name):
            protocol = "kitty"
        elif _SIXEL_ATTRIBUTE in self._attributes and cell_size and not may_be_tmux:
            protocol = "sixel"
        else:
            protocol = "blocks"
        return Graphics(protocol, cell_size or _USUAL_CELL_SIZE, in_tmux)

    def without_replies(self, text: str) -> str:
        """Record the replies in some input, and return the rest. It runs in the input thread."""
        if self._asking is None:
            return text
        text = _REPLY.sub(self._record_reply, self._unfinished_reply + text)
        self._unfinished_reply = ""
        if start := _START_OF_REPLY.search(text):
            self._unfinished_reply = start[0]
            return text[: start.start()]
        return text

    def _record_reply(self, reply: re.Match[str]) -> str:
        if reply["name"] is not None:
            self._name = reply["name"]
        elif reply["attributes"] is not None:
            self._attributes = reply["attributes"].split(";")[1:]  # The first is the model.
            assert self._asking
            self._asking.get_loop().call_soon_threadsafe(self._answered.set)
        elif int(reply["width"]) and int(reply["height"]):
            self._cell_size = int(reply["width"]), int(reply["height"])
        return ""

    async def _ask(self) -> None:
        if os.environ.get("TMUX"):
            self._name = await asyncio.to_thread(_terminal_outside_tmux)
            return
        self._write(_QUERY)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._answered.wait(), _REPLY_SECONDS)


class _FilteredParser(XTermParser):
    def __init__(self, text_filter: Callable[[str], str], debug: bool = False) -> None:
        super().__init__(debug)
        self._text_filter = text_filter

    def feed(self, data: str) -> Iterable[Message]:
        text = self._text_filter(data)
        if data and not text:
            return ()  # The parser takes empty text for the end of the input.
        return super().feed(text)


def _cell_size_of_tty() -> tuple[int, int] | None:
    try:
        size = fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8))
    except OSError:
        return None
    rows, columns, width, height = struct.unpack("4H", size)
    if 0 < columns <= width and 0 < rows <= height:
        return width // columns, height // rows
    return None


def _terminal_outside_tmux() -> str:
    """Return its name, or "" if tmux does not let programs write to it."""
    command = ["tmux", "display-message", "-p", "#{allow-passthrough} #{client_termtype}"]
    try:
        answer = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=2, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    passthrough, _, name = answer.stdout.decode(errors="replace").strip().partition(" ")
    return name if passthrough in ("1", "on", "all") else ""
