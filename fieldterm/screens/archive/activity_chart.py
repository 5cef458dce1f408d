"""A bar chart of the number of requests, or of the cost, over time."""

from collections.abc import Iterator
from datetime import date
from math import ceil

from rich.text import Text
from textual.strip import Strip

from fieldterm.chatlog.cost import format_dollars
from fieldterm.chatlog.stats import (
    Day,
    DayCost,
    by_period,
    daily_dollars,
    daily_requests,
    short_number,
)
from fieldterm.screens.widgets.canvas import Canvas, left_and_right, to_strip
from fieldterm.screens.widgets.plots import new_plot, rgb

_Y_AXIS_WIDTH = 7
_MIN_PERIODS = 14
_MIN_HEIGHT = 6
_CELLS_PER_X_LABEL = 24


class ActivityChart(Canvas, can_focus=True):
    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.days: list[Day] = []
        self.day_costs: list[DayCost] = []
        self.shows_cost = False
        self.daily = False
        """Whether to show only the latest days when the whole history needs weeks or months."""

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        theme = self.theme_styles
        days = self._amounts()
        if not days:
            note = "No day has a known cost." if self.shows_cost else "No request has a date."
            yield to_strip(Text(f"  {note}", theme.muted))
            return
        plot_width = width - _Y_AXIS_WIDTH - 2
        if plot_width < _MIN_PERIODS or height < _MIN_HEIGHT:
            return

        # Bars are a whole number of cells wide, so empty periods are added to fill the width.
        period_count = len(by_period(days, plot_width, daily=self.daily).amounts)
        cells_per_period = plot_width // max(period_count, _MIN_PERIODS)
        unit, periods = by_period(
            days, plot_width, daily=self.daily, min_periods=plot_width // cells_per_period
        )
        peak, peak_amount = max(periods, key=lambda period: period[1])
        if self.shows_cost:
            heading, note = f"Cost by {unit}", f"costliest: {peak}, {format_dollars(peak_amount)}"
        else:
            heading, note = f"Requests by {unit}", f"busiest: {peak}"
        left, right = Text(f"  {heading}", theme.strong), Text(note, theme.muted)
        yield to_strip(left_and_right(left, right, width - 1))
        yield Strip([])
        for line in Text.from_ansi(self._plot(periods, plot_width, height - 2)).split():
            yield to_strip(line)

    def _amounts(self) -> dict[date, float]:
        return daily_dollars(self.day_costs) if self.shows_cost else daily_requests(self.days)

    def _y_labels(self, largest: float) -> dict[float, str]:
        if not self.shows_cost:
            return {y: short_number(int(y)) for y in (0, largest // 2, largest)}
        if largest < 10:
            return {y: f"${y:.2f}" for y in (0, largest / 2, largest)}
        return {y: f"${short_number(round(y))}" for y in (0, largest // 2, largest)}

    def _plot(self, periods: list[tuple[str, float]], width: int, height: int) -> str:
        """Draw the bars. One unit of x is one cell, so that they all come out equally wide."""
        palette = self.theme_styles.palette
        cells_per_period = width // len(periods)
        bar_width = max(1, cells_per_period - 1 - cells_per_period // 5)
        largest = max(amount for _, amount in periods)
        amount_by_x = {
            index * cells_per_period + offset: amount
            for index, (_, amount) in enumerate(periods)
            for offset in range(bar_width)
        }
        bars = {x: amount for x, amount in amount_by_x.items() if amount > 0}

        plot = new_plot(width + _Y_AXIS_WIDTH, height, self.theme_styles)
        plot.xlim(0, width - 1)
        plot.ylim(0, largest)
        plot.scatter(
            list(amount_by_x), [0] * len(amount_by_x), marker="▁", color=rgb(palette.faint)
        )
        plot.scatter(
            list(bars), list(bars.values()), marker="█", color=rgb(palette.user), fillx=True
        )
        y_labels = self._y_labels(largest)
        plot.yticks(list(y_labels), [f"{text} ".rjust(_Y_AXIS_WIDTH) for text in y_labels.values()])
        periods_per_label = ceil(_CELLS_PER_X_LABEL / cells_per_period)
        labelled = range(len(periods) - 1, -1, -periods_per_label)  # The latest always has a label.
        plot.xticks(
            [index * cells_per_period + cells_per_period // 3 for index in labelled],
            [periods[index][0] for index in labelled],
        )
        return plot.build()
