"""The base of widgets that draw only the lines in view, and send only the lines that changed."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, cast

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from fieldterm.screens.theme import ThemeStyles

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp

CONSOLE = Console(markup=False, emoji=False, highlight=False, width=1000)
"""Rich wants a console to wrap and render text. Nothing is printed to this one."""


def to_strip(text: Text) -> Strip:
    return Strip(Segment.apply_style(text.render(CONSOLE), CONSOLE.get_style(text.style or "none")))


def fitted(text: Text, width: int) -> Text:
    """Exactly `width` cells: padded, or cut with an ellipsis."""
    text = text.copy()
    text.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return text if width > 0 else Text()


def spread(left: Text, right: Text, width: int) -> Text:
    """One text at each end of a line. The left gives way, and on a very short line the right."""
    room = width - cell_len(right.plain) - 1
    if not right or room < min(8, cell_len(left.plain)):
        return fitted(left, width)
    return Text.assemble(fitted(left, room), " ", right)


def scroll_marks(height: int, first: int, shown: int, total: int) -> range:
    """The lines of a scroll bar's thumb."""
    if shown >= total:
        return range(0)
    size = max(1, height * shown // total)
    start = round((height - size) * min(1, first / (total - shown)))
    return range(start, start + size)


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._drawn: list[Strip] | None = None
        self._drawn_for: object = None

    @property
    def ink(self) -> ThemeStyles:
        return cast("FieldtermApp", self.app).ink

    @property
    def ground(self) -> Style:
        return self.ink.page

    def draw(self, width: int, height: int) -> Iterable[Strip]:
        raise NotImplementedError

    def redraw(self) -> None:
        before, self._drawn = self._drawn, None
        if before is None:
            return  # It is hidden or due already. Refreshing a hidden widget repaints the screen.
        if not self.is_attached or self._drawn_for != (self.size, self.ink):
            self.refresh()
            return
        pairs = enumerate(zip(before, self.lines(), strict=True))
        if changed := [Region(0, y, self.size.width, 1) for y, (old, new) in pairs if old != new]:
            self.refresh(*changed)

    def lines(self) -> list[Strip]:
        if self._drawn is None or self._drawn_for != (self.size, self.ink):
            width, height = self.size
            drawn = list(self.draw(width, height))[:height] if width > 0 and height > 0 else []
            drawn += [Strip([])] * (height - len(drawn))
            ground = self.ground
            self._drawn = [s.apply_style(ground).adjust_cell_length(width, ground) for s in drawn]
            self._drawn_for = self.size, self.ink
        return self._drawn

    def render_line(self, y: int) -> Strip:
        lines = self.lines()
        return lines[y] if y < len(lines) else Strip.blank(self.size.width, self.ground)

    def watch_has_focus(self, has_focus: bool) -> None:
        self.redraw()
