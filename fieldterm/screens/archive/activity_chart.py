"""A bar chart of the number of requests over time."""

from collections.abc import Iterator
from math import ceil

from rich.text import Text
from textual.strip import Strip

from fieldterm.chatlog.stats import Day, by_period, short_number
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
        self.daily = False
        """Whether to show only the latest days when the whole history needs weeks or months."""

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        theme = self.theme_styles
        if not self.days:
            yield to_strip(Text("  No request has a date.", theme.muted))
            return
        plot_width = width - _Y_AXIS_WIDTH - 2
        if plot_width < _MIN_PERIODS or height < _MIN_HEIGHT:
            return

        # Bars are a whole number of cells wide, so empty periods are added to fill the width.
        period_count = len(by_period(self.days, plot_width, daily=self.daily).requests)
        cells_per_period = plot_width // max(period_count, _MIN_PERIODS)
        unit, periods = by_period(
            self.days, plot_width, daily=self.daily, min_periods=plot_width // cells_per_period
        )
        busiest, _ = max(periods, key=lambda period: period[1])
        heading = Text(f"  Requests by {unit}", theme.strong)
        yield to_strip(left_and_right(heading, Text(f"busiest: {busiest}", theme.muted), width - 1))
        yield Strip([])
        for line in Text.from_ansi(self._plot(periods, plot_width, height - 2)).split():
            yield to_strip(line)

    def _plot(self, periods: list[tuple[str, int]], width: int, height: int) -> str:
        """Draw the bars. One unit of x is one cell, so that they all come out equally wide."""
        palette = self.theme_styles.palette
        cells_per_period = width // len(periods)
        bar_width = max(1, cells_per_period - 1 - cells_per_period // 5)
        max_count = max(count for _, count in periods)
        count_by_x = {
            index * cells_per_period + offset: count
            for index, (_, count) in enumerate(periods)
            for offset in range(bar_width)
        }
        bars = {x: count for x, count in count_by_x.items() if count > 0}

        plot = new_plot(width + _Y_AXIS_WIDTH, height, self.theme_styles)
        plot.xlim(0, width - 1)
        plot.ylim(0, max_count)
        plot.scatter(list(count_by_x), [0] * len(count_by_x), marker="▁", color=rgb(palette.faint))
        plot.scatter(
            list(bars), list(bars.values()), marker="█", color=rgb(palette.user), fillx=True
        )
        y_ticks = sorted({0, max_count // 2, max_count})
        plot.yticks([*y_ticks], [f"{short_number(y)} ".rjust(_Y_AXIS_WIDTH) for y in y_ticks])
        periods_per_label = ceil(_CELLS_PER_X_LABEL / cells_per_period)
        labelled = range(len(periods) - 1, -1, -periods_per_label)  # The latest always has a label.
        plot.xticks(
            [index * cells_per_period + cells_per_period // 3 for index in labelled],
            [periods[index][0] for index in labelled],
        )
        return plot.build()
