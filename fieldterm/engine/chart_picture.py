"""Draws a `chart()` as a picture, for a vision model and for a task's checks."""

import io
import math
import threading
import warnings
from collections.abc import Iterable
from itertools import cycle

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from PIL import Image

from fieldterm.chatlog.text import one_line
from fieldterm.engine.protocol import Chart

COLOURS = ("#2563eb", "#ea580c", "#16a34a", "#9333ea", "#db2777")
"""The colours of the series, in order. Tasks name them in their checks, so they must not change."""
_WIDTH, _HEIGHT = 800, 480
_DPI = 100
_PLOT_AREA = (80 / _WIDTH, 50 / _HEIGHT, 690 / _WIDTH, 360 / _HEIGHT)
"""Left, bottom, width and height. It is fixed, so that a colour's share of a picture is too."""
_BAR_GROUP_WIDTH = 0.75
_X_AXIS_CHARS = 80
_DRAWING_LOCK = threading.Lock()  # matplotlib is not thread-safe.

# Nothing else in the engine uses matplotlib. Ignore any matplotlibrc, and keep `$` as text.
matplotlib.rcdefaults()
matplotlib.rcParams["text.parse_math"] = False
warnings.filterwarnings("ignore", message="Glyph .* missing from font")


def draw_chart(chart: Chart) -> Image.Image:
    with _DRAWING_LOCK:
        figure = Figure(figsize=(_WIDTH / _DPI, _HEIGHT / _DPI), dpi=_DPI)
        axes = figure.add_axes(_PLOT_AREA)
        axes.set_title(one_line(chart.title, 70), loc="left", pad=28)
        values = [y for series in chart.series.values() for y in series if y is not None]
        if values:
            _plot(axes, chart, values)
        else:
            axes.set_axis_off()
            axes.text(0, 1, "nothing to chart", verticalalignment="top")
        png = io.BytesIO()
        figure.savefig(png, format="png")
    return Image.open(png).convert("RGB")


def _plot(axes: Axes, chart: Chart, values: list[float]) -> None:
    positions = _set_up_x_axis(axes, chart)
    unit = _unit(values)
    axes.set_ylabel(_unit_label(unit))
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)
    axes.grid(axis="y", color="#d0d0d0")

    legend = {}
    for index, ((name, series), colour) in enumerate(zip(chart.series.items(), cycle(COLOURS))):
        points = [(x, y / unit) for x, y in zip(positions, series, strict=False) if y is not None]
        if chart.kind == "bar":
            artist = _draw_bars(axes, points, colour, index, len(chart.series))
        else:
            artist = _draw_points(axes, points, colour, is_joined=chart.kind == "line")
        if name:
            legend[artist] = one_line(name, 20)
    if legend:
        axes.legend(
            list(legend),
            list(legend.values()),
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=len(legend),
            frameon=False,
            borderaxespad=0,
            handlelength=0.8,
        )


def _set_up_x_axis(axes: Axes, chart: Chart) -> list[float]:
    """Return where each x goes: at its value on a numeric axis, or else in a slot of its own."""
    numbers = [x for x in chart.x if not isinstance(x, str)]
    if chart.kind != "bar" and len(numbers) == len(chart.x):
        unit = _unit(numbers)
        axes.set_xlabel(_unit_label(unit))
        axes.set_xmargin(0.015)
        return [x / unit for x in numbers]
    labels = [one_line(x, 16) if isinstance(x, str) else f"{x:.6g}" for x in chart.x]
    labels_that_fit = _X_AXIS_CHARS // (max(map(len, labels)) + 2)
    step = math.ceil(len(labels) / labels_that_fit)
    axes.set_xticks(range(0, len(labels), step), labels[::step])
    axes.set_xlim(-0.5, len(labels) - 0.5)
    return list(range(len(labels)))


def _draw_bars(
    axes: Axes, points: list[tuple[float, float]], colour: str, index: int, series_count: int
) -> Artist:
    """Draw one series as a collection, since `axes.bar` takes seconds for thousands of bars."""
    width = _BAR_GROUP_WIDTH / series_count
    shapes = []
    for x, y in points:
        left = x - _BAR_GROUP_WIDTH / 2 + index * width
        shapes.append([(left, 0), (left, y), (left + width, y), (left + width, 0)])
    # The outline keeps a bar that is thinner than a pixel visible.
    bars = PolyCollection(shapes, color=colour, linewidth=0.5, antialiased=False)
    axes.add_collection(bars)
    axes.set_ymargin(0)
    axes.autoscale_view()
    return bars


def _draw_points(
    axes: Axes, points: list[tuple[float, float]], colour: str, is_joined: bool
) -> Artist:
    style = "-" if is_joined and len(points) > 1 else "o"
    xs = [x for x, _ in points]
    ys = [y for _, y in points]
    return axes.plot(xs, ys, style, color=colour, linewidth=2.2, markersize=5.5)[0]


def _unit(values: Iterable[float]) -> float:
    """Return what to divide by. It is 1 unless matplotlib would overflow or underflow."""
    largest = max(abs(value) for value in values)
    return 1.0 if largest == 0 or 1e-100 < largest < 1e100 else largest


def _unit_label(unit: float) -> str:
    return "" if unit == 1 else f"in units of {unit:.6g}"
