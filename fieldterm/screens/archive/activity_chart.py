"""Requests over time, as columns."""

from collections.abc import Iterator

from rich.text import Text
from textual.strip import Strip

from fieldterm.chatlog.stats import Day, by_period, short_number
from fieldterm.screens.widgets.canvas import Canvas, spread, to_strip
from fieldterm.screens.widgets.plots import new_plot, rgb

_SCALE_WIDTH = 7
_FEWEST_PERIODS = 14
_CELLS_A_LABEL = 24


class ActivityChart(Canvas, can_focus=True):
    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.days: list[Day] = []
        self.daily = False
        """Show the latest days, though all of them would fit only as weeks or months."""

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        ink, room = self.ink, width - _SCALE_WIDTH - 2
        if not self.days:
            yield to_strip(Text("  No request has a date.", ink.muted))
            return
        if room < _FEWEST_PERIODS or height < 6:
            return
        needed = len(by_period(self.days, room, daily=self.daily).requests)
        filling = room // (room // max(needed, _FEWEST_PERIODS))
        unit, periods = by_period(self.days, room, daily=self.daily, min_periods=filling)
        label, _ = max(periods, key=lambda period: period[1])
        heading = Text(f"  Requests by {unit}", ink.strong)
        yield to_strip(spread(heading, Text(f"busiest: {label}", ink.muted), width - 1))
        yield Strip([])
        for line in Text.from_ansi(self._plot(periods, room, height - 2)).split():
            yield to_strip(line)

    def _plot(self, periods: list[tuple[str, int]], room: int, height: int) -> str:
        """One unit of x is one cell, so that all columns come out equally wide."""
        palette, pitch = self.ink.palette, room // len(periods)
        most = max(number for _, number in periods)
        cells = [
            (index * pitch + cell, number)
            for index, (_, number) in enumerate(periods)
            for cell in range(max(1, pitch - 1 - pitch // 5))
        ]
        plot = new_plot(room + _SCALE_WIDTH, height, self.ink)
        plot.xlim(0, room - 1)
        plot.ylim(0, most)
        plot.scatter([x for x, _ in cells], [0] * len(cells), marker="▁", color=rgb(palette.faint))
        xs, ys = zip(*(cell for cell in cells if cell[1]), strict=True)
        plot.scatter(xs, ys, marker="█", color=rgb(palette.user), fillx=True)
        levels = sorted({0, most // 2, most})
        plot.yticks([*levels], [f"{short_number(level)} ".rjust(_SCALE_WIDTH) for level in levels])
        named = range(len(periods) - 1, -1, _CELLS_A_LABEL // -pitch)
        plot.xticks([n * pitch + pitch // 3 for n in named], [periods[n][0] for n in named])
        return plot.build()
