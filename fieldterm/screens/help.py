"""`?`: what the screen is for and the keys that work on it; and then every key of the app."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen

from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import active_keys, all_bindings, key, key_name
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, KeyBar, tabs
from fieldterm.screens.widgets.canvas import CONSOLE, spread
from fieldterm.screens.widgets.page import Page

Listed = dict[str, tuple[list[str], str]]
"""By an action's id: its keys, and what it does."""
_KEYS_WIDTH = 16
_WIDEST = 100
_REBINDING = 'To change a key, put its id under [keys] in the settings: "move.down" = "down,n".'


class HelpScreen(BaseScreen[None]):
    CSS_PATH = "help.tcss"
    AUTO_FOCUS = "#page"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("tab,shift+tab", "help.switch_page", "Switch between these keys and all", "all keys"),
        key("escape,q,question_mark,f1", "help.close", "Close the help", "close"),
    ]

    def __init__(self, about: Screen[Any]) -> None:
        super().__init__()
        here = {
            name: ([binding.key for _, binding in keys], keys[0][1].tooltip)
            for name, keys in active_keys(about).items()
        }
        self._here = partial(_lines, getattr(about, "ABOUT", ""), here, False)
        self._shows_all = False
        self.page = Page(id="page")
        self.page.show(self._here, "here")
        self.hints = {"move.down": "scroll"}

    def compose(self) -> ComposeResult:
        yield Bar(self._title, id="title")
        yield self.page
        yield KeyBar()

    def action_switch_page(self) -> None:
        async def switch() -> None:
            if self._shows_all:
                self.page.show(self._here, "here")
            else:
                bindings, keymap = await self.app.in_thread(all_bindings), self.app.settings.keys
                every = {
                    name: (keymap.get(name, binding.key).split(","), binding.tooltip)
                    for name, binding in sorted(bindings.items(), key=lambda b: _group(b[0]))
                }
                self.page.show(partial(_lines, _REBINDING, every, True), "all")
            self._shows_all = not self._shows_all
            words = "this screen" if self._shows_all else "all keys"
            self.hints = {**self.hints, "help.switch_page": words}
            self.refresh_bindings()
            self.redraw_bars()

        self.attempt(switch, group="switch")

    def action_close(self) -> None:
        self.action_back()

    def _title(self, ink: ThemeStyles) -> tuple[Text, Text]:
        return Text("Help", ink.strong), tabs(["This screen", "All keys"], self._shows_all, ink)


def _group(name: str) -> str:
    return name.partition(".")[0]


def _lines(
    opening: str, listed: Listed, with_ids: bool, width: int, ink: ThemeStyles
) -> Iterator[Text]:
    width, group = min(width - 1, _WIDEST), ""
    yield from Text(opening).wrap(CONSOLE, max(8, width))
    for name, (keys, does) in listed.items():
        if group != (group := _group(name)):
            yield Text()
        shown = f"{' '.join(map(key_name, keys))} ".ljust(_KEYS_WIDTH)
        right = Text(name * with_ids, ink.muted)
        room = max(8, width - len(shown) - right.cell_len - with_ids)
        for words in Text(does).wrap(CONSOLE, room):
            words.rstrip()
            yield spread(Text.assemble((shown, ink.lens), words), right, width)
            shown, right = " " * len(shown), Text()
