"""The archive in figures: activity, tokens and tools."""

from collections.abc import Iterator
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.strip import Strip

from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.stats import Stats, TokenUse, ToolUse, archive_stats, short_number, text_bar
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.screens.archive.activity_chart import ActivityChart
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, KeyBar, tabs
from fieldterm.screens.widgets.canvas import Canvas, spread, to_strip
from fieldterm.screens.widgets.row_list import RowList

_TABS = ["Activity", "Models", "Projects", "Tools"]


class Totals(Canvas):
    """The headline figures, or why there are none."""

    stats: Stats | None = None

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        ink, stats = self.ink, self.stats
        if stats is None or not stats.chats + stats.sub_agents:
            note = "No chats yet, so nothing to count. Go back and add a log or an export."
            yield to_strip(Text(f"  {note if stats else 'Counting…'}", ink.muted))
            return
        figures = {
            "chats": short_number(stats.chats),
            "sub-agents": short_number(stats.sub_agents),
            "requests": short_number(stats.requests),
            "tool calls": short_number(stats.tool_calls),
            "failed": short_number(stats.failures),
            "tokens in": short_number(stats.input_tokens) if stats.models else "-",
            "tokens out": short_number(stats.output_tokens) if stats.models else "-",
        }
        gap = min(10, max(1, (width - 4 - sum(map(len, figures))) // (len(figures) - 1)))
        numbers = "".join(number.ljust(len(name) + gap) for name, number in figures.items())
        yield to_strip(Text(f"  {numbers}", ink.strong))
        yield to_strip(Text(f"  {(' ' * gap).join(figures)}", ink.muted))


class StatsScreen(BaseScreen[None]):
    ABOUT = (
        "The whole archive in figures, sub-agents and abandoned branches included. History that a"
        " fork copied counts once. Days are local, and input tokens include cached ones."
    )
    CSS_PATH = "stats.tcss"
    AUTO_FOCUS = "#activity"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("right,l,tab", "stats.next_pane", "Go to the next pane", "next pane"),
        key("left,h,shift+tab", "stats.previous_pane", "Go to the previous pane"),
        key("d", "stats.daily", "Switch between all time and the latest days", "days"),
        key("escape,q", "screen.back", "Go back", "back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.totals = Totals(id="totals")
        self.chart = ActivityChart(id="activity")
        self.models = RowList[TokenUse](lambda *row: self._tokens(self.models, *row), id="models")
        self.projects = RowList[TokenUse](
            lambda *row: self._tokens(self.projects, *row), id="projects"
        )
        self.tools = RowList[ToolUse](self._tool_use, id="tools")
        self._panes: list[Canvas] = [self.chart, self.models, self.projects, self.tools]
        self._pane = 0
        self._recount = Refresher(self, self._count)

    def compose(self) -> ComposeResult:
        yield Bar(self._title, id="title")
        yield self.totals
        with Vertical(id="panes"):
            yield self.chart
            with Horizontal(id="tables"):
                yield _table(self.models, "Tokens by model", f"in{'out':>9}")
                yield _table(self.projects, "Tokens by project", f"in{'out':>9}")
                yield _table(self.tools, "Tools by family", f"calls{'failed':>9}")
        yield Bar(self._status, id="status", raised=False)
        yield KeyBar()

    def on_mount(self) -> None:
        self.app.indexed.subscribe(self, self._hear_indexer)
        self._hear_indexer(IndexEvent(changed=True))

    def on_resize(self) -> None:
        self._show_pane(self._pane)

    def on_descendant_focus(self) -> None:
        if isinstance(self.focused, Canvas):
            self._pane = self._panes.index(self.focused)

    def action_next_pane(self) -> None:
        self._show_pane(self._pane + 1)

    def action_previous_pane(self) -> None:
        self._show_pane(self._pane - 1)

    def action_daily(self) -> None:
        self.chart.daily = not self.chart.daily
        self.chart.redraw()
        self._show_pane(0)

    def _show_pane(self, index: int) -> None:
        self._pane, wide = index % len(self._panes), not self.is_narrow
        stats = self.totals.stats
        self.query_one("#panes").visible = bool(stats and stats.chats + stats.sub_agents)
        self.chart.display = wide or self._pane == 0
        self.query_one("#tables").display = wide or self._pane > 0
        for number, table in enumerate(self.query(".table"), 1):
            table.display = wide or number == self._pane
        self.set_focus(self._panes[self._pane])
        self.redraw_bars()

    def _hear_indexer(self, notice: IndexEvent) -> None:
        if notice.changed:
            self._recount.request()
        self.redraw_bars()

    async def _count(self) -> None:
        self._show(await self.app.in_thread(archive_stats, self.app.archive))

    def _show(self, stats: Stats) -> None:
        self.totals.stats, self.chart.days = stats, stats.days
        for table, rows in ((self.models, stats.models), (self.projects, stats.projects)):
            table.when_empty = Text("No token counts were reported.")
            table.show(rows, table.index)
        self.tools.when_empty = Text("No tools were called.")
        self.tools.show(stats.tools, self.tools.index)
        self.totals.redraw()
        self.chart.redraw()
        self._show_pane(self._pane)

    def _tokens(
        self, table: RowList[TokenUse], row: TokenUse, width: int, ink: ThemeStyles
    ) -> list[Text]:
        name = Text(one_line(row.name, 200)) or Text("(not named)", ink.muted)
        amounts = Text(
            f"{short_number(row.input_tokens)}{short_number(row.output_tokens):>9}", ink.muted
        )
        share = text_bar(row.total, max(1, table.items[0].total), width)
        colour = ink.reply if table is self.models else ink.lens
        return [spread(name, amounts, width), Text(share, colour)]

    def _tool_use(self, use: ToolUse, width: int, ink: ThemeStyles) -> list[Text]:
        rate = (f"{use.failure_rate:>9.1%}", ink.error) if use.failures else f"{'-':>9}"
        amounts = Text.assemble(short_number(use.calls), rate, style=ink.muted)
        share = text_bar(use.calls, self.tools.items[0].calls, width)
        failed = round(len(share) * use.failure_rate)
        drawn = Text.assemble((share[: len(share) - failed], ink.code), ("╍" * failed, ink.error))
        return [spread(Text(use.family), amounts, width), drawn]

    def _title(self, ink: ThemeStyles) -> tuple[Text, Text]:
        right = Text()
        if self.is_narrow:
            right = tabs(_TABS, self._pane, ink)
        elif days := self.chart.days:
            active = format_count(len(days), "active day")
            right = Text(f"{days[0].day} to {days[-1].day} · {active}", ink.muted)
        return Text("Statistics", ink.strong), right

    def _status(self, ink: ThemeStyles) -> tuple[Text, Text]:
        stats, notes = self.totals.stats, []
        if self.app.indexer.progress:
            notes.append("still indexing")
        if stats and stats.chats_without_tokens:
            notes.append(f"no token counts for {format_count(stats.chats_without_tokens, 'chat')}")
        if stats and stats.undated_requests:
            notes.append(f"no date for {format_count(stats.undated_requests, 'request')}")
        return Text(f" {' · '.join(notes)}", ink.muted), Text()


def _table(rows: Canvas, heading: str, columns: str) -> Vertical:
    def ends(ink: ThemeStyles) -> tuple[Text, Text]:
        return Text(f" {heading}", ink.strong), Text(columns, ink.muted)

    return Vertical(Bar(ends, id=f"{rows.id}-heading", raised=False), rows, classes="table")
