"""Lines of text that scroll, laid out again only when the width or the theme changes."""

from collections.abc import Callable, Iterable, Iterator

from rich.text import Text
from textual.strip import Strip

from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import fitted, scroll_marks, to_strip
from fieldterm.screens.widgets.cursor import CursorCanvas

LayOut = Callable[[int, ThemeStyles], Iterable[Text]]


class Page(CursorCanvas):
    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._lay_out: LayOut = lambda width, ink: ()
        self._subject, self._top = "", 0
        self._text: list[Text] = []
        self._laid_out_for: object = None

    def show(self, lay_out: LayOut, subject: str) -> None:
        """It keeps its place for as long as the subject is the same."""
        self._top = self._top if subject == self._subject else 0
        self._lay_out, self._subject, self._laid_out_for = lay_out, subject, None
        self.redraw()

    def page(self, lines: int) -> None:
        self._top = max(0, min(self._top + lines, len(self._text) - self.size.height))
        self.redraw()

    def jump(self, to_end: bool) -> None:
        self.page(len(self._text) * (1 if to_end else -1))

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        ink, inner = self.ink, max(1, width - 3)
        if self._laid_out_for != (inner, ink):
            self._laid_out_for, self._text = (inner, ink), list(self._lay_out(inner, ink))
        self._top = max(0, min(self._top, len(self._text) - height))
        thumb = scroll_marks(height, self._top, height, len(self._text))
        for y, line in enumerate(self._text[self._top : self._top + height]):
            end = "▕" if y in thumb else " ", ink.faint
            yield to_strip(Text.assemble("  ", fitted(line, inner), end))
