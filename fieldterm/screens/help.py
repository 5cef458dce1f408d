"""The help screen. One page explains the current screen, and the other lists every key."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import active_keys, all_bindings, key, key_name
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar, tabs
from fieldterm.screens.widgets.canvas import CONSOLE, left_and_right
from fieldterm.screens.widgets.page import Page

_KEYS_WIDTH = 16
_MAX_WIDTH = 100
_HOW_TO_REBIND = 'To change a key, put its id under [keys] in the settings: "move.down" = "down,n".'


class HelpEntry(NamedTuple):
    binding_id: str
    keys: list[str]
    description: str

    @property
    def group(self) -> str:
        return self.binding_id.partition(".")[0]


class HelpScreen(BaseScreen[None]):
    CSS_PATH = "help.tcss"
    AUTO_FOCUS = "#page"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("tab,shift+tab", "help.switch_page", "Switch between these keys and all", "all keys"),
        key("escape,q,question_mark,f1", "help.close", "Close the help", "close"),
    ]

    def __init__(self, screen: Screen[Any]) -> None:
        """`screen` is the screen to explain."""
        super().__init__()
        entries = [
            HelpEntry(binding_id, [active.binding.key for active in keys], keys[0].binding.tooltip)
            for binding_id, keys in active_keys(screen).items()
        ]
        groups = [entry.group for entry in entries]
        entries.sort(key=lambda entry: groups.index(entry.group))
        about = getattr(screen, "ABOUT", "")
        self._this_screen_page = partial(_help_lines, about, entries, show_ids=False)
        self._shows_all_keys = False
        self.page = Page(id="page")
        self.page.show(self._this_screen_page, "this screen")
        self.key_hints = {"move.down": "scroll"}

    def compose(self) -> ComposeResult:
        yield Bar(self._title_bar, id="title")
        yield self.page
        yield KeyBar(self.key_hint_for)

    def action_switch_page(self) -> None:
        self.start_worker(self._switch_page, group="switch")

    def action_close(self) -> None:
        self.action_back()

    async def _switch_page(self) -> None:
        if self._shows_all_keys:
            self.page.show(self._this_screen_page, "this screen")
        else:
            bindings = await self.app.run_locally(all_bindings)
            entries = _all_entries(bindings, self.services.settings.keys)
            self.page.show(partial(_help_lines, _HOW_TO_REBIND, entries, show_ids=True), "all keys")
        self._shows_all_keys = not self._shows_all_keys
        other_page = "this screen" if self._shows_all_keys else "all keys"
        self.key_hints = {**self.key_hints, "help.switch_page": other_page}
        self.refresh_bindings()
        self.redraw_bars()

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        active = 1 if self._shows_all_keys else 0
        return Text("Help", theme.strong), tabs(["This screen", "All keys"], active, theme)


def _all_entries(bindings: Mapping[str, Binding], keymap: Mapping[str, str]) -> list[HelpEntry]:
    entries = [
        HelpEntry(binding_id, keymap.get(binding_id, binding.key).split(","), binding.tooltip)
        for binding_id, binding in bindings.items()
    ]
    return sorted(entries, key=lambda entry: entry.group)


def _help_lines(
    introduction: str, entries: list[HelpEntry], width: int, theme: ThemeStyles, *, show_ids: bool
) -> Iterator[Text]:
    width = min(width - 1, _MAX_WIDTH)
    yield from Text(introduction).wrap(CONSOLE, max(8, width))
    previous_group = ""
    for entry in entries:
        if entry.group != previous_group:
            previous_group = entry.group
            yield Text()
        keys = f"{' '.join(map(key_name, entry.keys))} ".ljust(_KEYS_WIDTH)
        description_width = width - len(keys)
        id_text = Text()
        if show_ids:
            id_text = Text(entry.binding_id, theme.muted)
            description_width -= id_text.cell_len + 2
        for line in Text(entry.description).wrap(CONSOLE, max(8, description_width)):
            line.rstrip()
            yield left_and_right(Text.assemble((keys, theme.lens), line), id_text, width)
            # Only an entry's first line shows its keys and its id.
            keys = " " * len(keys)
            id_text = Text()
