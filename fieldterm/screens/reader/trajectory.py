"""The trajectory screen: a branch's rows or its costs, between a timeline and the row in full."""

from collections.abc import Iterable, Iterator
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.strip import Strip

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.trajectory import text
from fieldterm.chatlog.trajectory.rows import ModelRequest, Row, Trajectory, build_trajectory
from fieldterm.chatlog.trajectory.time_axis import DEFAULT_SCALE, LANES, Scale, TimeAxis, next_scale
from fieldterm.chatlog.views import format_section, local_time
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar
from fieldterm.screens.widgets.canvas import CONSOLE, Canvas, left_and_right, to_strip
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.page import Page
from fieldterm.screens.widgets.row_list import RowList

_MAX_INSPECTED_CHARS = 10_000
_FACTS_IN_THE_LIST = ("row", "outcome")


class _CostLine(NamedTuple):
    request: ModelRequest
    so_far: str


class _Layout(NamedTuple):
    """All that is slow to work out for a long chat."""

    trajectory: Trajectory
    axis: TimeAxis
    costs: list[_CostLine]
    totals: str
    brief_totals: str


def _lay_out(chat: Chat, tip: str | None, scale: Scale, at: str | None) -> _Layout:
    trajectory = build_trajectory(chat, tip)
    if last := next((row for row in trajectory.rows if row.block.address == at), None):
        trajectory = trajectory.as_of(last)
    requests = trajectory.requests
    costs = list(map(_CostLine, requests, text.running_costs(requests)))
    axis = TimeAxis(trajectory.rows, scale)
    brief_totals = text.format_totals(trajectory, is_brief=True)
    return _Layout(trajectory, axis, costs, text.format_totals(trajectory), brief_totals)


class TrajectoryScreen(BaseScreen[str | None]):
    """Its result is the address of the block that the user chose, if any."""

    ABOUT = (
        "This is one branch step by step, with a row for each block. Above the rows is a"
        " timeline, where ▲ marks the selected row and ✗ a failure. The selected row is shown in"
        " full, with the request to the model that made it. New rows appear as the chat grows."
    )
    CSS_PATH = "trajectory.tcss"
    AUTO_FOCUS = "#rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "trajectory.read", "Go to this block in the chat", "read"),
        key("c", "trajectory.cost", "Switch between the rows and the requests' costs", "cost"),
        key("a", "trajectory.at", "Show the chat as it stood at this row, or whole", "as it stood"),
        key("s", "trajectory.scale", "Change how the timeline is drawn", "scale"),
        key("n", "trajectory.next_failure", "Go to the next failure", "failure"),
        key("tab", "trajectory.switch_pane", "Switch between the list and the row in full"),
        key("escape,q,T", "screen.back", "Go back", "back"),
    ]

    def __init__(self, chat: Chat, tip: str | None, address: str | None) -> None:
        super().__init__()
        self._chat = chat
        self._tip = None if tip == chat.head else tip
        self._first_address = address
        self._scale: Scale = DEFAULT_SCALE
        self._at: str | None = None
        """The address of the row after which nothing is shown."""
        self._shown = _Layout(Trajectory(chat), TimeAxis([]), [], "", "")
        self._refresher = Refresher(self, self._load)
        self.overview = _Overview(id="overview")
        self.rows: RowList[Row] = RowList(_draw_row, id="rows")
        self.costs: RowList[_CostLine] = RowList(_draw_cost, id="costs")
        self.inspector = Page(id="inspector")
        self._cost_heading = Bar(_cost_heading, id="cost-heading", shaded=False)
        self.rows.empty_text = Text("Loading…")
        self.overview.display = self.costs.display = self._cost_heading.display = False

    def compose(self) -> ComposeResult:
        yield Bar(self._title_bar, id="title")
        yield self.overview
        lists = Vertical(self._cost_heading, self.rows, self.costs, id="lists")
        yield Horizontal(lists, self.inspector, id="body")
        yield KeyBar(self.key_hint_for)

    def on_mount(self) -> None:
        self.services.index_events.subscribe(self, self._on_index_event)
        self._refresher.request()

    def on_resize(self) -> None:
        self.set_class(self.is_narrow, "-narrow")

    def on_cursor_canvas_moved(self, event: CursorCanvas.Moved) -> None:
        if event.widget is self.costs and (line := self.costs.selected):
            self.rows.select(line.request.first_row - 1)
        self._show_selection()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "scale":
            return self._shown.axis.has_times
        if action == "cost":
            return bool(self.costs.items) or self.costs.display
        if action == "next_failure":
            return bool(self._shown.axis.failures) and self.rows.display
        return True

    def action_read(self) -> None:
        if self.is_active and (row := self.rows.selected):
            self.dismiss(row.block.address)

    def action_cost(self) -> None:
        shows_costs = self.rows.display
        self.rows.display = not shows_costs
        self.costs.display = self._cost_heading.display = shows_costs
        self.set_focus(self.costs if shows_costs else self.rows)
        self._select_request()
        self._show_selection()

    def action_at(self) -> None:
        row = self.rows.selected
        self._at = row.block.address if row and not self._at else None
        self._refresher.request()

    def action_scale(self) -> None:
        self._scale = next_scale(self._scale)
        self._refresher.request()

    def action_next_failure(self) -> None:
        positions = [span.position for span in self._shown.axis.failures]
        self.rows.select(next((at for at in positions if at > self.rows.index), positions[0]))
        self._show_selection()

    def action_switch_pane(self) -> None:
        shown_list = self.rows if self.rows.display else self.costs
        self.set_focus(shown_list if self.focused is self.inspector else self.inspector)

    def _on_index_event(self, event: IndexEvent) -> None:
        if event.changed and self.is_current:
            self.start_worker(self._follow_chat, group="follow")

    async def _follow_chat(self) -> None:
        archive = self.services.archive
        info = await self.app.run_in_thread(archive.get, self._chat.info.id)
        if info and info != self._chat.info and info.updated >= self._chat.info.updated:
            self._chat = await self.app.run_in_thread(archive.load, info.id, self._chat)
            self._refresher.request()

    async def _load(self) -> None:
        tip = self._tip if self._tip in self._chat.nodes else None
        earlier = self._shown.trajectory
        shown = await self.app.run_in_thread(_lay_out, self._chat, tip, self._scale, self._at)
        if self.services.shown_team:  # This makes the sub-agents known, for the inspector.
            await self.app.run_in_thread(self.services.archive.children_of, self._chat.info.id)
        self._shown = shown
        rows = shown.trajectory.rows
        has_grown = shown.trajectory.chat is not earlier.chat
        index = self.rows.index
        if not earlier.rows:
            addresses = [row.block.address for row in rows]
            is_on_branch = self._first_address in addresses
            index = addresses.index(self._first_address or "") if is_on_branch else len(rows)
        elif has_grown and index == len(earlier.rows) - 1:
            index = len(rows)
        self.rows.empty_text = Text("This branch is empty.")
        self.rows.show(rows, index)
        self.costs.show(shown.costs)
        self._select_request()
        self.overview.show(shown.axis)
        self.set_displayed(self.overview, shown.axis.has_times)
        self._show_selection()

    def _select_request(self) -> None:
        """Select the latest request that was made by the selected row."""
        row_number = self.rows.index + 1
        made = sum(1 for line in self.costs.items if line.request.first_row <= row_number)
        self.costs.select(made - 1)

    def _show_selection(self) -> None:
        if row := self.rows.selected:
            self.overview.select(row.number - 1)
            self.inspector.show(
                lambda width, theme: self._inspect(row, width, theme), row.block.address
            )
        self.key_hints = {
            "trajectory.cost": "rows" if self.costs.display else "cost",
            "trajectory.at": "whole" if self._at else "as it stood",
        }
        self.refresh_bindings()
        self.redraw_bars()

    def _inspect(self, row: Row, width: int, theme: ThemeStyles) -> Iterator[Text]:
        for name, value in text.row_facts(self._shown.trajectory, row):
            if self.is_narrow and name in _FACTS_IN_THE_LIST:
                continue
            for line in Text(value).wrap(CONSOLE, max(2, width - 9)):
                yield Text.assemble((f"{name:<9}", theme.muted), line)
                name = ""
        section = format_section([row.block], self.services.known_chat, full=True)
        heading, _, body = section.partition("\n")
        yield Text(heading, theme.error if row.failed else theme.lens)
        yield from Text(body[:_MAX_INSPECTED_CHARS]).wrap(CONSOLE, width, overflow="fold")
        if len(body) > _MAX_INSPECTED_CHARS:
            read_key = self.app.key_label("trajectory.read", "enter")
            yield Text(f"… {read_key} shows the rest in the chat.", theme.muted)

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        title = Text(one_line(self._chat.info.title or self._chat.info.name, 200), theme.strong)
        if self._at:
            title = Text(f"As it stood at row {len(self.rows.items):,}", theme.warning)
        totals = self._shown.brief_totals if self.is_narrow else self._shown.totals
        return title, Text(totals, theme.muted)


class _Overview(Canvas):
    """A timeline with one line for each lane, and under them a mark at the selected row."""

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._axis = TimeAxis([])
        self._position = 0
        self._cells: list[str] = []

    def show(self, axis: TimeAxis) -> None:
        self._axis = axis
        self._cells = []
        self.redraw()

    def select(self, position: int) -> None:
        self._position = position
        self.redraw()

    def draw(self, width: int, height: int) -> Iterable[Strip]:
        axis = self._axis
        if not axis.spans:
            return
        theme = self.theme_styles
        columns = max(1, width - text.LANE_NAME_WIDTH - 4)
        if not self._cells or len(self._cells[0]) != columns:
            self._cells = [text.lane_cells(axis, lane, columns) for lane in range(len(LANES))]
        styles = (theme.user, theme.reply, theme.code)
        for name, cells, style in zip(LANES, self._cells, styles, strict=True):
            lane = Text(cells, style)
            lane.highlight_words(["✗"], theme.error)
            yield to_strip(Text.assemble((f"  {name:<{text.LANE_NAME_WIDTH}}", theme.muted), lane))
        column = min(columns - 1, int(axis.span_at(self._position).start / axis.length * columns))
        scale = f"  {axis.scale:<{text.LANE_NAME_WIDTH}}"
        yield to_strip(Text.assemble((scale, theme.faint), " " * column, ("▲", theme.lens)))


def _draw_row(row: Row, width: int, theme: ThemeStyles) -> list[Text]:
    name_style = theme.code if row.block.tool else theme.for_block_kind(row.block.kind)
    is_conversation = row.block.kind in ("user", "queued", "reply")
    line = Text.assemble(
        (f"{row.number:>4}  {local_time(row.time, '%H:%M:%S  ')}", theme.faint),
        (f"{row.name:<10} ", theme.error if row.failed else name_style),
        (row.gist, "" if is_conversation else theme.muted),
    )
    ending = Text(text.row_ending(row), theme.error if row.failed else theme.muted)
    return [left_and_right(line, ending, width)]


def _draw_cost(line: _CostLine, width: int, theme: ThemeStyles) -> list[Text]:
    return [Text(text.format_request(line.request, line.so_far))]


def _cost_heading(theme: ThemeStyles) -> BarText:
    return Text(f" {text.COST_HEADING}", theme.muted), Text()
