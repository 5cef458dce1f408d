"""The screen that shows one picture as large as the terminal allows."""

from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.strip import Strip

from fieldterm.chatlog.text import one_line
from fieldterm.pictures import plain_png
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar
from fieldterm.screens.widgets.canvas import Canvas, to_strip


class PictureScreen(BaseScreen[None]):
    ABOUT = "One picture, as large as this terminal can show it."
    CSS_PATH = Path(__file__).with_name("viewer.tcss")
    BINDINGS: ClassVar[list[BindingType]] = [
        key("o,f7,V", "picture.open_file", "Open or save the picture's file", "open the file"),
        key("escape,q", "screen.back", "Go back", "back"),
    ]

    def __init__(self, caption: str, data: bytes, open_file: Callable[[], Awaitable[None]]) -> None:
        super().__init__()
        self._caption = caption
        self._data = data
        self._open_file = open_file

    def compose(self) -> ComposeResult:
        yield Bar(self._title, id="title")
        yield _CentredPicture(self._data)
        yield KeyBar(self.key_hint_for)

    def action_open_file(self) -> None:
        self.start_worker(self._open_file, group="open")

    def _title(self, theme: ThemeStyles) -> BarText:
        return Text(one_line(self._caption, 200), theme.strong), Text()


class _CentredPicture(Canvas):
    def __init__(self, data: bytes) -> None:
        super().__init__(id="picture")
        self._data = data
        self._picture_lines: list[Text] = []

    def on_resize(self) -> None:
        self.app.start_worker(self, self._load, group="picture")

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        yield from [Strip([])] * ((height - len(self._picture_lines)) // 2)
        for line in self._picture_lines:
            yield to_strip(Text.assemble(" " * ((width - len(line)) // 2), line))

    async def _load(self) -> None:
        width, height = self.size
        # Without its chart's data, a chart is drawn from its pixels and not as text.
        self._picture_lines = await self.app.draw_picture(
            lambda: plain_png(self._data), width - 2, height
        )
        self.redraw()
