"""`?`: what the screen is for, and every key that works on it."""

from collections.abc import Iterator
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Static

from fieldterm.screens.base import BaseScreen
from fieldterm.screens.ink import Ink
from fieldterm.screens.keys import active_keys, key, key_name
from fieldterm.screens.widgets.bars import Bar, KeyBar
from fieldterm.screens.widgets.canvas import CONSOLE, spread

_KEYS_WIDTH = 16
_WIDEST = 100


class HelpScreen(BaseScreen[None]):
    CSS_PATH = "help.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("j", "help.down", "Scroll down", "scroll"),
        key("k", "help.up", "Scroll up"),
        key("escape,q,question_mark", "help.close", "Close the help", "close"),
    ]

    def __init__(self, about: Screen[Any]) -> None:
        super().__init__()
        self._about: str = getattr(about, "ABOUT", "")
        self._keys = {
            name: [binding for _, binding in keys] for name, keys in active_keys(about).items()
        }

    def compose(self) -> ComposeResult:
        yield Bar(lambda ink: (Text("Help", ink.strong), Text()), id="title")
        with VerticalScroll():
            yield Static()
        yield KeyBar()

    def on_resize(self) -> None:
        width = max(20, min(self.size.width - 5, _WIDEST))
        self.query_one(Static).update(Text("\n").join(self._lines(width, self.app.ink)))

    def action_down(self) -> None:
        self.query_one(VerticalScroll).scroll_down(animate=False)

    def action_up(self) -> None:
        self.query_one(VerticalScroll).scroll_up(animate=False)

    def action_close(self) -> None:
        self.app.pop_screen()

    def _lines(self, width: int, ink: Ink) -> Iterator[Text]:
        yield from Text(self._about).wrap(CONSOLE, width)
        group = ""
        for name in self._keys:
            if group != (group := name.partition(".")[0]):
                yield Text()
            keys = " ".join(key_name(binding.key) for binding in self._keys[name])
            line = Text.assemble((f"{keys:<{_KEYS_WIDTH}}", ink.lens), self._keys[name][0].tooltip)
            fits = line.cell_len + len(name) < width
            yield spread(line, Text(name if fits else "", ink.faint), width)
        yield Text()
        note = 'To change a key, put its id under [keys] in the settings: "move.down" = "down,n".'
        yield from Text(note, ink.muted).wrap(CONSOLE, width)
