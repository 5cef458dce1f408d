"""A scrolling page of text."""

from collections.abc import Callable, Iterable, Iterator

from rich.text import Text
from textual.strip import Strip

from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import fit_width, scrollbar_thumb, to_strip
from fieldterm.screens.widgets.cursor import CursorCanvas

PageContent = Callable[[int, ThemeStyles], Iterable[Text]]
"""A function that returns a page's lines for a given width and theme."""


class Page(CursorCanvas):
    """Its content is laid out again only when the width or the theme changes."""

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._content: PageContent = lambda width, theme: ()
        self._subject = ""
        self._top = 0
        self._text_lines: list[Text] = []
        self._layout_key: object = None

    def show(self, content: PageContent, subject: str) -> None:
        """Replace the content. The scroll position is kept if `subject` is the same as before."""
        if subject != self._subject:
            self._top = 0
        self._content = content
        self._subject = subject
        self._layout_key = None
        self.redraw()

    def move_by_lines(self, lines: int) -> None:
        self._top = max(0, min(self._top + lines, len(self._text_lines) - self.size.height))
        self.redraw()

    def move_to_start(self) -> None:
        self.move_by_lines(-len(self._text_lines))

    def move_to_end(self) -> None:
        self.move_by_lines(len(self._text_lines))

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        theme = self.theme_styles
        text_width = max(1, width - 3)
        if self._layout_key != (text_width, theme):
            self._layout_key = text_width, theme
            self._text_lines = list(self._content(text_width, theme))
        self._top = max(0, min(self._top, len(self._text_lines) - height))
        thumb = scrollbar_thumb(height, self._top, height, len(self._text_lines))
        for y, line in enumerate(self._text_lines[self._top : self._top + height]):
            scrollbar = ("▕" if y in thumb else " ", theme.faint)
            yield to_strip(Text.assemble("  ", fit_width(line, text_width), scrollbar))
