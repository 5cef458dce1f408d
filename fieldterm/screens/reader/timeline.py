"""One branch of a chat over time, above the transcript around the selected span."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.text import format_count, one_line, without_colour_codes
from fieldterm.chatlog.views import block_label, local_time
from fieldterm.errors import FieldtermError
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.reader.lanes import Lanes
from fieldterm.screens.reader.time_axis import Span, TimeAxis
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, KeyBar
from fieldterm.screens.widgets.block_lines import LABELS
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.transcript import Transcript

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp

_TALL_FROM = 40


async def open_timeline(
    app: "FieldtermApp",
    chat: Chat,
    tip: str | None,
    address: str | None,
    on_close: Callable[[str | None], None],
) -> None:
    """`on_close` gets the address that was chosen, if one was."""
    axis, span = await app.in_thread(_lay_out, chat, tip, address)
    await app.push_screen(TimelineScreen(chat, tip, axis, span), on_close)


def _lay_out(chat: Chat, tip: str | None, address: str | None) -> tuple[TimeAxis, Span]:
    axis = TimeAxis(chat.path_to(tip))
    if not axis.spans:
        raise FieldtermError("This branch has no requests, replies or tool calls to draw.")
    place = next((n for n, block in enumerate(chat.branch(tip)) if block.address == address), 0)
    return axis, next((span for span in axis.spans if span.place >= place), axis.spans[-1])


class TimelineScreen(BaseScreen[str | None]):
    ABOUT = (
        "One branch over time. ▲ is under the selected span, ✗ is under a failure, and ┊ stands"
        " for a pause of more than five minutes. Where blocks crowd into a column, its height says"
        " how many. Up and down change lane, and a page is a quarter of the view."
    )
    CSS_PATH = "timeline.tcss"
    AUTO_FOCUS = "#lanes"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "timeline.read", "Go to this block in the reader", "read"),
        key("escape,q,t", "screen.back", "Go back", "back"),
    ]

    def __init__(self, chat: Chat, tip: str | None, axis: TimeAxis, span: Span) -> None:
        super().__init__()
        self._chat, self._tip = chat, tip
        self.lanes = Lanes(axis, span, id="lanes")
        self._preview = Transcript(id="preview")
        self._preview.can_focus = False

    def compose(self) -> ComposeResult:
        self._preview.show(self._chat, self._tip)
        self._follow()
        yield Bar(self._title, id="title")
        yield self.lanes
        yield Bar(self._selection, id="selection")
        yield self._preview
        yield KeyBar()

    def on_resize(self) -> None:
        self.set_class(self.size.height >= _TALL_FROM, "-tall")

    def on_cursor_canvas_moved(self, event: CursorCanvas.Moved) -> None:
        if event.widget is self.lanes:
            self._follow()
            self.redraw_bars()

    def on_lanes_clicked(self) -> None:
        self.action_read()

    def action_read(self) -> None:
        if self.is_active:
            self.dismiss(self.lanes.selected.block.address)

    def _follow(self) -> None:
        address = self.lanes.selected.block.address
        self._preview.band = {address}
        self._preview.reveal(address)

    def _title(self, ink: ThemeStyles) -> tuple[Text, Text]:
        axis, zoom = self.lanes.axis, self.lanes.zoom
        facts = [format_count(len(axis.spans), "span")]
        facts += [f"{len(axis.failures):,} failed"] if axis.failures else []
        facts += [] if axis.timed else ["in order, not by time"]
        facts += [f"zoom {zoom:,}x"] if zoom > 1 else []
        title = Text(one_line(self._chat.info.title, 200), ink.strong)
        return title, Text(" · ".join(facts), ink.muted)

    def _selection(self, ink: ThemeStyles) -> tuple[Text, Text]:
        span = self.lanes.selected
        block = span.block
        gist = block.tool.gist if block.tool else without_colour_codes(block.text[:2000])
        style = ink.error if block.failed else ink.of_kind(block.kind)
        left = Text.assemble(
            (LABELS.get(block.kind) or block_label(block), style), "  ", one_line(gist, 200)
        )
        when = local_time(span.time, "%H:%M:%S" if self.is_narrow else "%Y-%m-%d %H:%M:%S")
        return left, Text(f"{when}  {one_line(block.address, 40)}".strip(), ink.muted)
