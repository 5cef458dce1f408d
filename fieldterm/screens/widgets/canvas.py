"""`Canvas`, the base class of our widgets, and helpers for laying out one line of text."""

from collections.abc import Iterable

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from fieldterm.chatlog.text import escape_controls
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.theme import ThemeStyles

CONSOLE = Console(markup=False, emoji=False, highlight=False, width=1000)
"""Rich needs a console to wrap and render text. Nothing is printed to this one."""


class Canvas(Widget):
    """A widget that draws only its visible lines, and repaints only the lines that changed.

    A subclass implements `draw`, and calls `redraw` when its data has changed.
    """

    app: BaseApp
    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._cached_lines: list[Strip] | None = None
        self._cache_key: object = None

    @property
    def theme_styles(self) -> ThemeStyles:
        return self.app.theme_styles

    @property
    def base_style(self) -> Style:
        """The style under everything that the widget draws."""
        return self.theme_styles.page

    def draw(self, width: int, height: int) -> Iterable[Strip]:
        """Yield the visible lines, from the top."""
        raise NotImplementedError

    def redraw(self) -> None:
        old_lines = self._cached_lines
        self._cached_lines = None
        if old_lines is None:
            # Either a redraw is already due, or the widget is hidden. Refreshing a hidden widget
            # would repaint the whole screen.
            return
        if not self.is_attached or self._cache_key != (self.size, self.theme_styles):
            self.refresh()
            return
        changed = [
            Region(0, y, self.size.width, 1)
            for y, (old, new) in enumerate(zip(old_lines, self.lines(), strict=True))
            if old != new
        ]
        if changed:
            self.refresh(*changed)

    def lines(self) -> list[Strip]:
        """Return the visible lines, padded to the widget's size. They are drawn only if needed."""
        cache_key = self.size, self.theme_styles
        if self._cached_lines is None or self._cache_key != cache_key:
            width, height = self.size
            lines = []
            if width > 0 and height > 0:
                lines = list(self.draw(width, height))[:height]
            lines += [Strip([])] * (height - len(lines))
            style = self.base_style
            self._cached_lines = [
                line.apply_style(style).adjust_cell_length(width, style) for line in lines
            ]
            self._cache_key = cache_key
        return self._cached_lines

    def render_line(self, y: int) -> Strip:
        lines = self.lines()
        return lines[y] if y < len(lines) else Strip.blank(self.size.width, self.base_style)

    def watch_has_focus(self, has_focus: bool) -> None:
        self.redraw()


def to_strip(text: Text) -> Strip:
    """No control character gets through, since any field of a teammate's chat may hold one."""
    segments = Segment.apply_style(text.render(CONSOLE), CONSOLE.get_style(text.style or "none"))
    if text.plain.isprintable():
        return Strip(segments)
    return Strip(
        Segment(escape_controls(segment.text).replace("\n", " "), segment.style)
        for segment in segments
    )


def fit_width(text: Text, width: int) -> Text:
    """Return a copy that is exactly `width` cells wide: padded, or cut with an ellipsis."""
    if width <= 0:
        return Text()
    text = text.copy()
    text.truncate(width, overflow="ellipsis", pad=True)
    return text


def left_and_right(left: Text, right: Text, width: int) -> Text:
    """Put one text at each end of a line.

    The left text is cut if both do not fit. On a very short line, the right text is dropped.
    """
    left_width = width - cell_len(right.plain) - 1
    if not right or left_width < min(8, cell_len(left.plain)):
        return fit_width(left, width)
    return Text.assemble(fit_width(left, left_width), " ", right)


def scrollbar_thumb(height: int, first_visible: int, visible_count: int, total: int) -> range:
    """Return the lines that a scroll bar's thumb covers. It has none if everything is visible."""
    if visible_count >= total:
        return range(0)
    size = max(1, height * visible_count // total)
    start = round((height - size) * min(1, first_visible / (total - visible_count)))
    return range(start, start + size)
