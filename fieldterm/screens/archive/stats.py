"""The statistics screen: activity, tokens and tool use, or else what they cost."""

from collections.abc import Callable, Iterator
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.strip import Strip

from fieldterm.chatlog.cost import PART_NAMES, format_cost, format_dollars
from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.stats import (
    ChatCost,
    Stats,
    TokenUse,
    ToolUse,
    archive_stats,
    by_cost,
    short_number,
    text_bar,
)
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.screens.archive.activity_chart import ActivityChart
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar, tabs
from fieldterm.screens.widgets.canvas import Canvas, left_and_right, to_strip
from fieldterm.screens.widgets.people import person_prefix
from fieldterm.screens.widgets.row_list import RowList

_TAB_NAMES = ["Activity", "Models", "Projects", "Tools"]
_COST_TAB_NAMES = ["Cost", "Models", "Projects", "Chats"]
_COST_WIDTHS = (9, 9, 12, 13, 11)
_MIN_WIDTH_FOR_PARTS = 72
_ROW_MARGINS = 3


class Totals(Canvas):
    """The row of totals at the top of the screen."""

    stats: Stats | None = None
    shows_cost = False

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        theme = self.theme_styles
        stats = self.stats
        if stats is None:
            yield to_strip(Text("  Counting…", theme.muted))
            return
        if not _has_chats(stats):
            note = "No chats yet, so nothing to count. Go back and add a log or an export."
            yield to_strip(Text(f"  {note}", theme.muted))
            return
        totals = _cost_totals(stats) if self.shows_cost else _usage_totals(stats)
        widths = {label: max(len(label), len(number)) for label, number in totals.items()}
        gap = min(10, max(1, (width - 4 - sum(widths.values())) // (len(totals) - 1)))
        numbers = "".join(number.ljust(widths[label] + gap) for label, number in totals.items())
        labels = "".join(label.ljust(widths[label] + gap) for label in totals)
        yield to_strip(Text(f"  {numbers}", theme.strong))
        yield to_strip(Text(f"  {labels}", theme.muted))


class CostList(RowList[TokenUse | ChatCost]):
    """Models, projects or chats, the costliest first. A wide list also has each cost's parts."""

    def __init__(self, *, id: str, has_parts: bool = True) -> None:
        super().__init__(self._cost_row, id=id)
        self._has_parts = has_parts
        self.empty_text = Text("No cost is known.")

    def labels(self) -> str:
        return self._columns([*PART_NAMES, "total"], self.size.width - _ROW_MARGINS)

    def _cost_row(self, item: TokenUse | ChatCost, width: int, theme: ThemeStyles) -> list[Text]:
        name = item.title if isinstance(item, ChatCost) else item.name
        parts = [format_dollars(part.cost) for part in item.cost_parts.parts]
        amounts = self._columns([*parts, format_cost(item.cost_parts)], width)
        bar = text_bar(item.cost or 0, self.items[0].cost or 0, width)
        return [
            left_and_right(_name_text(name, theme), Text(amounts, theme.muted), width),
            Text(bar, theme.reply),
        ]

    def _columns(self, cells: list[str], row_width: int) -> str:
        """The parts of a cost and its total, or only the total."""
        if not self._has_parts or row_width < _MIN_WIDTH_FOR_PARTS:
            return f" {cells[-1]}"
        columns = "".join(f" {cell}".rjust(n) for cell, n in zip(cells, _COST_WIDTHS, strict=True))
        return f" {columns.lstrip()}"


class StatsScreen(BaseScreen[None]):
    ABOUT = (
        "These figures cover the whole archive, including sub-agents and abandoned branches."
        " History that a fork copied is counted once. Days are in local time, and input tokens"
        " include cached ones. Costs are at list prices, whatever your plan. A dash means that no"
        " price is known, and a plus sign that a sum leaves out tokens that have none."
    )
    CSS_PATH = "stats.tcss"
    AUTO_FOCUS = "#activity"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("right,l,tab", "stats.next_pane", "Go to the next pane", "next pane"),
        key("left,h,shift+tab", "stats.previous_pane", "Go to the previous pane"),
        key("c", "stats.cost", "Switch between usage and cost", "cost"),
        key("d", "stats.daily", "Switch between all time and the latest days", "days"),
        key("escape,q", "screen.back", "Go back", "back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.totals = Totals(id="totals")
        self.chart = ActivityChart(id="activity")
        self.models = RowList[TokenUse](self._model_row, id="models")
        self.projects = RowList[TokenUse](self._project_row, id="projects")
        self.tools = RowList[ToolUse](self._tool_row, id="tools")
        self.model_costs = CostList(id="model-costs")
        self.project_costs = CostList(id="project-costs")
        self.chat_costs = CostList(id="chat-costs", has_parts=False)  # Titles need the room.
        self._pane_index = 0
        self._stats_refresher = Refresher(self, self._load_stats)

    @property
    def _panes(self) -> list[Canvas]:
        if self.totals.shows_cost:
            return [self.chart, self.model_costs, self.project_costs, self.chat_costs]
        return [self.chart, self.models, self.projects, self.tools]

    def compose(self) -> ComposeResult:
        yield Bar(self._title_bar, id="title")
        yield self.totals
        if self.services.shown_team:
            yield Bar(self._people_bar, id="people", shaded=False)
        with Vertical(id="panes"):
            yield self.chart
            with Horizontal(id="tables"):
                yield _table(self.models, "Tokens by model", lambda: f"in{'out':>9}")
                yield _table(self.projects, "Tokens by project", lambda: f"in{'out':>9}")
                yield _table(self.tools, "Tools by family", lambda: f"calls{'failed':>9}")
                yield _table(self.model_costs, "Cost by model", self.model_costs.labels)
                yield _table(self.project_costs, "Cost by project", self.project_costs.labels)
                yield _table(self.chat_costs, "Costliest chats", self.chat_costs.labels)
        yield Bar(self._status_bar, id="status", shaded=False)
        yield KeyBar(self.key_hint_for)

    def on_mount(self) -> None:
        self.services.index_events.subscribe(self, self._on_index_event)
        self._stats_refresher.request()

    def on_resize(self) -> None:
        self._focus_pane(self._pane_index)

    def on_descendant_focus(self) -> None:
        if isinstance(self.focused, Canvas) and self.focused in self._panes:
            self._pane_index = self._panes.index(self.focused)

    def action_next_pane(self) -> None:
        self._focus_pane(self._pane_index + 1)

    def action_previous_pane(self) -> None:
        self._focus_pane(self._pane_index - 1)

    def action_cost(self) -> None:
        self.totals.shows_cost = self.chart.shows_cost = not self.totals.shows_cost
        self.totals.redraw()
        self.chart.redraw()
        self._focus_pane(self._pane_index)

    def action_daily(self) -> None:
        self.chart.daily = not self.chart.daily
        self.chart.redraw()
        self._focus_pane(0)

    def _focus_pane(self, index: int) -> None:
        """Focus a pane. A narrow screen shows only that pane."""
        index = self._pane_index = index % len(self._panes)
        shows_all = not self.is_narrow
        stats = self.totals.stats
        self.query_one("#panes").visible = stats is not None and _has_chats(stats)
        self.chart.display = shows_all or index == 0
        self.query_one("#tables").display = shows_all or index > 0
        shown = self._panes if shows_all else [self._panes[index]]
        for table in self.query(".table"):
            table.display = table.query_one(RowList) in shown
        self.set_focus(self._panes[index])
        self.redraw_bars()

    def _on_index_event(self, event: IndexEvent) -> None:
        if event.changed and self.can_reload:
            self._stats_refresher.request()
        self.redraw_bars()

    async def _load_stats(self) -> None:
        stats = await self.app.run_in_thread(archive_stats, self.services.archive)
        self.totals.stats = stats
        self.chart.days = stats.days
        for table, rows in ((self.models, stats.models), (self.projects, stats.projects)):
            table.empty_text = Text("No token counts were reported.")
            table.show(rows, table.index)
        self.tools.empty_text = Text("No tools were called.")
        self.tools.show(stats.tools, self.tools.index)
        self.chart.day_costs = stats.cost_by_day
        self.model_costs.show(by_cost(stats.models), self.model_costs.index)
        self.project_costs.show(by_cost(stats.projects), self.project_costs.index)
        self.chat_costs.show(stats.costliest_chats, self.chat_costs.index)
        self.totals.redraw()
        self.chart.redraw()
        self._focus_pane(self._pane_index)

    def _model_row(self, use: TokenUse, width: int, theme: ThemeStyles) -> list[Text]:
        return _token_row(use, self.models.items[0].total, theme.reply, width, theme)

    def _project_row(self, use: TokenUse, width: int, theme: ThemeStyles) -> list[Text]:
        return _token_row(use, self.projects.items[0].total, theme.lens, width, theme)

    def _tool_row(self, use: ToolUse, width: int, theme: ThemeStyles) -> list[Text]:
        counts = Text(short_number(use.calls), theme.muted)
        if use.failures:
            counts.append(f"{use.failure_rate:>9.1%}", theme.error)
        else:
            counts.append("-".rjust(9))
        bar = text_bar(use.calls, self.tools.items[0].calls, width)
        failed_width = round(len(bar) * use.failure_rate)
        bar_line = Text.assemble(
            (bar[: len(bar) - failed_width], theme.code), ("╍" * failed_width, theme.error)
        )
        return [left_and_right(Text(use.family), counts, width), bar_line]

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        right = Text()
        days = self.chart.days
        if self.is_narrow:
            names = _COST_TAB_NAMES if self.totals.shows_cost else _TAB_NAMES
            right = tabs(names, self._pane_index, theme)
        elif days:
            active_days = format_count(len(days), "active day")
            right = Text(f"{days[0].day} to {days[-1].day} · {active_days}", theme.muted)
        title = "The team's statistics" if self.services.shown_team else "Statistics"
        return Text(title, theme.strong), right

    def _people_bar(self, theme: ThemeStyles) -> BarText:
        line = Text(" ")
        for person in self.totals.stats.people if self.totals.stats else []:
            line.append_text(person_prefix(person.name, theme))
            line.append(f"{format_count(person.chats, 'chat')}    ", theme.muted)
        return line, Text()

    def _status_bar(self, theme: ThemeStyles) -> BarText:
        stats = self.totals.stats
        notes = []
        if self.services.indexer.progress and not self.services.shown_team:
            notes.append("still indexing")
        if stats and self.totals.shows_cost:
            notes.append("list prices")
            if unpriced := stats.cost_parts.unpriced_tokens:
                notes.append(f"no price for {short_number(unpriced)} tokens")
        if stats and stats.chats_without_tokens:
            notes.append(f"no token counts for {format_count(stats.chats_without_tokens, 'chat')}")
        if stats and stats.undated_requests:
            notes.append(f"no date for {format_count(stats.undated_requests, 'request')}")
        return Text(f" {' · '.join(notes)}", theme.muted), Text()


def _has_chats(stats: Stats) -> bool:
    return stats.chats > 0 or stats.sub_agents > 0


def _usage_totals(stats: Stats) -> dict[str, str]:
    return {
        "chats": short_number(stats.chats),
        "sub-agents": short_number(stats.sub_agents),
        "requests": short_number(stats.requests),
        "calls": short_number(stats.tool_calls),
        "failed": short_number(stats.failures),
        "tokens in": short_number(stats.input_tokens) if stats.models else "-",
        "tokens out": short_number(stats.output_tokens) if stats.models else "-",
        "cost": format_cost(stats.cost_parts),
    }


def _cost_totals(stats: Stats) -> dict[str, str]:
    cost = stats.cost_parts
    totals = {"total": format_cost(cost)}
    for name, part in zip(PART_NAMES, cost.parts, strict=True):
        totals[name] = format_dollars(part.cost)
    if cost.recorded:
        totals["recorded by sources"] = format_dollars(cost.recorded)
    return totals


def _name_text(name: str, theme: ThemeStyles) -> Text:
    return Text(one_line(name, 200)) or Text("(not named)", theme.muted)


def _token_row(
    use: TokenUse, largest_total: int, bar_style: Style, width: int, theme: ThemeStyles
) -> list[Text]:
    name = _name_text(use.name, theme)
    counts = f"{short_number(use.input_tokens)}{short_number(use.output_tokens):>9}"
    bar = text_bar(use.total, max(1, largest_total), width)
    return [left_and_right(name, Text(counts, theme.muted), width), Text(bar, bar_style)]


def _table(rows: Canvas, title: str, column_labels: Callable[[], str]) -> Vertical:
    def heading(theme: ThemeStyles) -> BarText:
        return Text(f" {title}", theme.strong), Text(column_labels(), theme.muted)

    return Vertical(Bar(heading, id=f"{rows.id}-heading", shaded=False), rows, classes="table")
