"""One-line bars: the title, the tabs of a narrow screen, and the keys at the foot."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, cast

from rich.style import Style
from rich.text import Text
from textual.strip import Strip
from textual.widgets import Input, TextArea

from fieldterm.screens.keys import active_keys, key_name
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import Canvas, spread, to_strip

if TYPE_CHECKING:
    from fieldterm.screens.base_screen import BaseScreen


_WAYS_OUT = ("screen.back", "workspace.leave", "help.close")


class Bar(Canvas):
    """Text at both ends of a line, asked for afresh at each `redraw`."""

    def __init__(
        self,
        ends: Callable[[ThemeStyles], tuple[Text, Text]],
        *,
        id: str | None,
        raised: bool = True,
    ) -> None:
        super().__init__(id=id)
        self._ends, self._raised = ends, raised

    @property
    def ground(self) -> Style:
        return self.ink.bar if self._raised else self.ink.page

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        left, right = self._ends(self.ink)
        right = Text.assemble(" ", right) if right else right
        yield to_strip(Text.assemble(" ", spread(left, right, width - 2)))


def tabs(names: list[str], active: int, ink: ThemeStyles, between: str = "  ") -> Text:
    lit = ink.user + Style(bold=True, underline=True)
    return Text(between, ink.faint).join(
        Text(name, lit if index == active else ink.muted) for index, name in enumerate(names)
    )


def key_hint(name: str, words: str, ink: ThemeStyles) -> Text:
    return Text.assemble(" ", (name, ink.lens + ink.strong), (f" {words} ", ink.muted))


class KeyBar(Canvas):
    """As many of the keys that work now as fit, and always the key for help."""

    @property
    def ground(self) -> Style:
        return self.ink.bar

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda screen: self.redraw())

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        hints: dict[str | None, Text] = {}
        screen = cast("BaseScreen[Any]", self.screen)
        for (_, binding), *_ in active_keys(screen).values():
            if words := screen.hint_for(binding):
                hints[binding.id] = key_hint(key_name(binding.key), words, self.ink)
        last, line = hints.pop("app.help", Text()), Text()
        if not isinstance(self.screen.focused, Input | TextArea):
            hints.pop("app.talk", None)
        room = hints.pop("app.switch_room", Text())
        way_out = next((hints.pop(name) for name in _WAYS_OUT if name in hints), room)
        for hint in hints.values():
            if line.cell_len + hint.cell_len + way_out.cell_len + last.cell_len < width:
                line += hint
        if way_out.cell_len + last.cell_len >= width:
            last = Text()
        yield to_strip(spread(line + way_out, last, width))
