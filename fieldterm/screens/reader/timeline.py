"""The timeline: one branch of a chat over time, above the transcript of the selected block."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.text import format_count, one_line, without_colour_codes
from fieldterm.chatlog.trajectory.rows import build_trajectory
from fieldterm.chatlog.trajectory.time_axis import (
    DEFAULT_SCALE,
    SCALES,
    Scale,
    Span,
    TimeAxis,
    next_scale,
)
from fieldterm.chatlog.views import block_label, local_time
from fieldterm.errors import FieldtermError
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.reader.lanes import Lanes
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.people import speaker_label
from fieldterm.screens.widgets.transcript import Transcript

_MIN_TALL_LINES = 40


def lay_out_timeline(
    chat: Chat, tip: str | None, address: str | None, scale: Scale = DEFAULT_SCALE
) -> tuple[TimeAxis, Span]:
    """Return a branch's axis, and the first span at or after `address`. Call it in a thread."""
    axis = TimeAxis(build_trajectory(chat, tip).rows, scale)
    if not axis.spans:
        raise FieldtermError("This branch has no requests, replies or tool calls to draw.")
    addresses = [block.address for block in chat.branch(tip)]
    position = addresses.index(address) if address in addresses else 0
    return axis, axis.span_at(position)


class TimelineScreen(BaseScreen[str | None]):
    """Its result is the address of the block that the user chose, if any."""

    ABOUT = (
        "This is one branch over time. Each block is drawn as a span. ▲ marks the selected span,"
        " ✗ a failure, and ┊ a pause of more than five minutes. When several blocks share a"
        " column, its height shows how many. Up and down change lane, and the page keys move by a"
        " quarter of the view."
    )
    CSS_PATH = "timeline.tcss"
    AUTO_FOCUS = "#lanes"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "timeline.read", "Go to this block in the reader", "read"),
        key(
            "s",
            "timeline.scale",
            "Draw by duration, in real time, as instants or in order",
            "scale",
        ),
        key("escape,q,t", "screen.back", "Go back", "back"),
    ]

    def __init__(self, chat: Chat, tip: str | None, axis: TimeAxis, selected: Span) -> None:
        super().__init__()
        self._chat = chat
        self._tip = tip
        self.lanes = Lanes(axis, selected, id="lanes")
        self._preview = Transcript(self.services.image_reader, id="preview")
        self._preview.can_focus = False

    def compose(self) -> ComposeResult:
        self._preview.show(self._chat, self._tip)
        self._preview_selected_block()
        yield Bar(self._title_bar, id="title")
        yield self.lanes
        yield Bar(self._selection_bar, id="selection")
        yield self._preview
        yield KeyBar(self.key_hint_for)

    def on_resize(self) -> None:
        self.set_class(self.size.height >= _MIN_TALL_LINES, "-tall")

    def on_cursor_canvas_moved(self, event: CursorCanvas.Moved) -> None:
        if event.widget is self.lanes:
            self._preview_selected_block()
            self.redraw_bars()

    def on_lanes_clicked(self) -> None:
        self.action_read()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "scale" or self.lanes.axis.has_times

    def action_scale(self) -> None:
        self.start_worker(self._show_next_scale, group="scale")

    async def _show_next_scale(self) -> None:
        address = self.lanes.selected.block.address
        scale = next_scale(self.lanes.axis.scale)
        axis, span = await self.app.run_in_thread(
            lay_out_timeline, self._chat, self._tip, address, scale
        )
        self.lanes.show(axis, span)
        self.redraw_bars()

    def action_read(self) -> None:
        if self.is_active:
            self.dismiss(self.lanes.selected.block.address)

    def _preview_selected_block(self) -> None:
        address = self.lanes.selected.block.address
        self._preview.band = {address}
        self._preview.reveal(address)

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        axis = self.lanes.axis
        details = [format_count(len(axis.spans), "span")]
        if axis.failures:
            details.append(f"{len(axis.failures):,} failed")
        if not axis.has_times:
            details.append("in order, not by time")
        else:
            details.append(SCALES[axis.scale])
        if self.lanes.zoom > 1:
            details.append(f"zoom {self.lanes.zoom:,}x")
        title = Text(one_line(self._chat.info.title, 200), theme.strong)
        return title, Text(" · ".join(details), theme.muted)

    def _selection_bar(self, theme: ThemeStyles) -> BarText:
        span = self.lanes.selected
        block = span.block
        label = speaker_label(block, self._chat.info.person) or block_label(block)
        style = theme.error if block.failed else theme.for_block_kind(block.kind)
        gist = block.tool.gist if block.tool else without_colour_codes(block.text[:2000])
        left = Text.assemble((label, style), "  ", one_line(gist, 200))
        time = local_time(span.time, "%H:%M:%S" if self.is_narrow else "%Y-%m-%d %H:%M:%S")
        return left, Text(f"{time}  {one_line(block.address, 40)}".strip(), theme.muted)
