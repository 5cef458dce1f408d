"""Shows the file that holds a match, as a preview or on a screen of its own."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.strip import Strip

from fieldterm.agent.search.model import Match
from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.files import decode_bytes, with_lf_line_ends
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar
from fieldterm.screens.widgets.canvas import CONSOLE, fit_width, to_strip
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.markdown import highlight_syntax

_LINES_ABOVE = 2
_MAX_LINE_CHARS = 2000
_MAX_HIGHLIGHTED_CHARS = 60_000


class SourceView(CursorCanvas):
    """Numbered lines, with the match's line marked."""

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._lines: list[Text] = []
        self._marked = 0
        self._top = 0

    async def show(self, match: Match | None) -> None:
        lines = []
        if match:
            lines = await self.app.run_in_thread(_read_lines, match, self.theme_styles)
            self._marked = match.line - 1
        self._lines = lines
        self._top = 0
        self.move_by_lines(self._marked - _LINES_ABOVE)
        self.redraw()

    def move_by_lines(self, lines: int) -> None:
        self._top = max(0, min(self._top + lines, len(self._lines) - 1))

    def move_to_start(self) -> None:
        self._top = 0

    def move_to_end(self) -> None:
        self._top = max(0, len(self._lines) - self.page_height // 2)

    @property
    def page_height(self) -> int:
        """A page is the lines that are drawn whole, which is fewer if some of them wrap."""
        rows_left = self.size.height
        for count, line in enumerate(self._lines[self._top : self._top + rows_left + 1]):
            rows_left -= len(self._wrap(line, self.size.width))
            if rows_left < 0:
                return max(1, count)
        return max(1, self.size.height)

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        theme = self.theme_styles
        for index in range(self._top, min(self._top + height, len(self._lines))):
            for row, piece in enumerate(self._wrap(self._lines[index], width)):
                number = f"{'' if row else index + 1:>{self._gutter_width - 2}}  "
                line = fit_width(Text.assemble((number, theme.faint), piece), width)
                if index == self._marked:
                    line.stylize_before(theme.band)
                yield to_strip(line)

    @property
    def _gutter_width(self) -> int:
        return len(str(len(self._lines))) + 4

    def _wrap(self, line: Text, width: int) -> list[Text]:
        return list(line.wrap(CONSOLE, max(2, width - self._gutter_width - 1), overflow="fold"))


class SourceScreen(BaseScreen[None]):
    ABOUT = "A file that a search found. It cannot be edited here."
    CSS_PATH = "search.tcss"
    AUTO_FOCUS = "#source"
    BINDINGS: ClassVar[list[BindingType]] = [key("escape,q", "screen.back", "Go back", "back")]

    def __init__(self, match: Match) -> None:
        super().__init__()
        self._match = match
        self._view = SourceView(id="source")

    def compose(self) -> ComposeResult:
        yield Bar(self._title_bar, id="title")
        yield self._view
        yield KeyBar(self.key_hint_for)

    def on_mount(self) -> None:
        self.start_worker(lambda: self._view.show(self._match))

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        return Text(one_line(self._match.path, 200), theme.strong), Text()


def _read_lines(match: Match, theme: ThemeStyles) -> list[Text]:
    try:
        text, _ = decode_bytes(Path(match.file).read_bytes())
    except OSError as error:
        return [Text(f"The file cannot be read: {error.strerror}.", theme.warning)]
    is_python = match.path.endswith(".py") or ".py@" in match.path
    return _styled_lines(text, is_python, theme)


@lru_cache(maxsize=2)
def _styled_lines(text: str, is_python: bool, theme: ThemeStyles) -> list[Text]:
    lines = [
        escape_controls(line[:_MAX_LINE_CHARS].expandtabs(4))
        + ("…" if len(line) > _MAX_LINE_CHARS else "")
        for line in with_lf_line_ends(text).removesuffix("\n").split("\n")
    ]
    if is_python and len(text) < _MAX_HIGHLIGHTED_CHARS:
        return list(highlight_syntax("\n".join(lines), "python", theme).split(allow_blank=True))
    return [Text(line) for line in lines]
