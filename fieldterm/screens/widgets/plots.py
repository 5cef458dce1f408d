"""Creates plotext figures in the theme's colours."""

from rich.color import Color
from textual_plotext import Plot

from fieldterm.screens.theme import ThemeStyles


def new_plot(width: int, height: int, theme: ThemeStyles) -> Plot:
    plot = Plot()
    plot.theme("clear")
    # Without this, plotext limits the plot to the size that the terminal had at import time.
    plot._limit_size(False, False)  # type: ignore[attr-defined]
    plot.plot_size(width, height)
    plot.frame(False)
    plot.ticks_color(rgb(theme.palette.muted))
    return plot


def rgb(colour: str) -> tuple[int, int, int]:
    red, green, blue = Color.parse(colour).get_truecolor()
    return red, green, blue
