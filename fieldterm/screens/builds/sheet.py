"""Lines of plain text, headings and differences, which scroll."""

from collections.abc import Iterator, Sequence

from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from fieldterm.chatlog.text import visible, without_colour_codes
from fieldterm.engine.studies.wording import Line
from fieldterm.screens.widgets.canvas import fitted, scroll_marks, to_strip
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.markdown import plain_lines


class Sheet(CursorCanvas):
    _source: Sequence[Line] = ()
    _subject = ""
    _top = 0
    _wrapped: tuple[int, Sequence[tuple[str, Text]]] = 0, ()

    def show(self, lines: Sequence[Line], subject: str) -> None:
        """It keeps its place for as long as the subject is the same."""
        self._top = self._top if subject == self._subject else 0
        self._source, self._subject, self._wrapped = lines, subject, (0, ())
        self.redraw()

    def page(self, lines: int) -> None:
        self._top = max(0, min(self._top + lines, len(self._wrapped[1]) - self.size.height))
        self.redraw()

    def jump(self, to_end: bool) -> None:
        self.page(len(self._wrapped[1]) * (1 if to_end else -1))

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        ink, inner = self.ink, max(1, width - 3)
        if self._wrapped[0] != inner:
            texts = ((kind, visible(without_colour_codes(text))) for kind, text in self._source)
            wrapped = [
                (k, line) for k, text in texts for line in plain_lines(text, inner) or [Text()]
            ]
            self._wrapped = inner, wrapped
        lines = self._wrapped[1]
        self._top = max(0, min(self._top, len(lines) - height))
        styles = {"heading": ink.strong + ink.user, "old": ink.error, "new": ink.reply}
        thumb = scroll_marks(height, self._top, height, len(lines))
        for y, (kind, line) in enumerate(lines[self._top : self._top + height]):
            row = Text.assemble("  ", fitted(line, inner), style=styles.get(kind, Style()))
            yield to_strip(row + Text("▕" if y in thumb else " ", ink.faint))
