"""The base class of screens that load one list, and describe its selected item below it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import ClassVar, Generic

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.strip import Strip
from textual.widget import Widget

from fieldterm.chatlog.text import escape_controls
from fieldterm.errors import FieldtermError, describe
from fieldterm.screens.base_app import MAX_MESSAGE_CHARS
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar
from fieldterm.screens.widgets.canvas import Canvas, to_strip
from fieldterm.screens.widgets.row_list import Item, RowList


class ListScreen(BaseScreen[None], Generic[Item]):
    """The screen opens at once and then loads, so that going back cancels the loading."""

    CSS_PATH = Path(__file__).with_name("list_screen.tcss")  # Subclasses are in other folders.
    AUTO_FOCUS = "#list"
    BINDINGS: ClassVar[list[BindingType]] = [key("escape,q", "screen.back", "Go back", "back")]
    LOADING = "Loading…"
    LINES_PER_ITEM = 0
    """If this is set, the list is only as tall as its items, and the panes below get the rest."""
    NEEDS_WORK = False
    """The list rests on the chats' edits and commits, so it waits for the indexer to find them."""

    def __init__(self, row_list: RowList[Item]) -> None:
        super().__init__()
        self.list = row_list
        self.details = _Details(self)

    async def load(self) -> None:
        """Fill the list. The message of an expected error is shown in its place."""
        raise NotImplementedError

    def title_bar(self, theme: ThemeStyles) -> BarText:
        raise NotImplementedError

    def detail_lines(
        self, item: Item, width: int, height: int, theme: ThemeStyles
    ) -> Iterable[Text]:
        return ()

    def panes(self) -> list[Widget]:
        """The widgets between the title and the footer, from the top."""
        return [self.list, self.details]

    def compose(self) -> ComposeResult:
        yield Bar(self.title_bar, id="title")
        yield from self.panes()
        yield KeyBar(self.key_hint_for)

    def on_mount(self) -> None:
        self.reload()

    def on_cursor_canvas_moved(self) -> None:
        self.selection_changed()

    def reload(self) -> None:
        self._show_status(self.LOADING)
        self.list.show([])
        self.selection_changed()
        self.start_worker(self._load_and_show, group="load")

    def selection_changed(self) -> None:
        for pane in self.query("#details, #preview"):
            self.set_displayed(pane, bool(self.list.items))
        fitted_height = self.LINES_PER_ITEM * len(self.list.items)
        self.set_class(fitted_height > 0, "-short-list")
        self.list.styles.height = fitted_height or None
        self.details.redraw()
        self.redraw_bars()
        self.refresh_bindings()

    def _show_status(self, status: str) -> None:
        self.list.empty_text = Text(status, self.app.theme_styles.muted)
        self.list.redraw()

    async def _load_and_show(self) -> None:
        if self.NEEDS_WORK:
            await self.services.wait_for_work(self._show_status)
            self._show_status(self.LOADING)
        try:
            await self.load()
        except (FieldtermError, OSError) as error:
            message = escape_controls(describe(error)[:MAX_MESSAGE_CHARS])
            self.list.empty_text = Text(message, self.app.theme_styles.warning)
        self.list.redraw()
        self.selection_changed()


class _Details(Canvas, Generic[Item]):
    def __init__(self, screen: ListScreen[Item]) -> None:
        super().__init__(id="details")
        self._list_screen = screen

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        screen = self._list_screen
        if (item := screen.list.selected) is not None:
            for line in screen.detail_lines(item, max(2, width - 3), height, self.theme_styles):
                yield to_strip(Text.assemble("  ", line))
