"""A `chart()` drawn as a picture, for a vision model and for a task's checks."""

import math
from collections.abc import Callable
from contextlib import suppress

from PIL import Image, ImageDraw, ImageFont

from fieldterm.chatlog.text import one_line
from fieldterm.engine.protocol import Chart

COLOURS = ("#2563eb", "#ea580c", "#16a34a", "#9333ea", "#db2777")
"""Of the series, in order. Tasks name them in checks, so they are public."""
_SIZE = 800, 480
_LEFT, _TOP, _RIGHT, _BOTTOM = 80, 70, 770, 430
_INK, _GRID = "#222222", "#d0d0d0"
_MOST_GRID_STEPS = 9
_TINY = 1e-300
_LABEL_GAP = 14

Scale = Callable[[float], float]


def draw_chart(chart: Chart) -> Image.Image:
    picture = Image.new("RGB", _SIZE, "white")
    pen = ImageDraw.Draw(picture)
    pen.font = _font(14)
    pen.text((_LEFT, 12), one_line(chart.title, 70), _INK, _font(18))
    if not (values := [y for ys in chart.series.values() for y in ys if y is not None]):
        pen.text((_LEFT, _TOP), "nothing to chart", _INK)
        return picture
    values += [0.0] * (chart.kind == "bar")
    low, high = min(values), max(values)
    if high / 2 - low / 2 <= max(abs(high) * 1e-12, _TINY):  # Flat.
        low, high = (min(low, 0.0), max(high, 0.0)) if abs(high) > _TINY else (0.0, 1.0)
    height_of = _scale(low, high, _BOTTOM, _TOP)
    places = _places(chart)
    _draw_axes(pen, chart, places, _round_values(low, high), height_of)
    legend_at: float = _LEFT
    for number, (name, ys) in enumerate(chart.series.items()):
        colour = COLOURS[number % len(COLOURS)]
        points = [(x, height_of(y)) for x, y in zip(places, ys, strict=False) if y is not None]
        if chart.kind == "bar":
            width = 0.75 * (_RIGHT - _LEFT) / len(places) / len(chart.series)
            shift = (number - len(chart.series) / 2) * width
            for x, y in points:
                top, bottom = sorted((y, height_of(0)))
                pen.rectangle((x + shift, top, x + shift + max(width - 1, 0), bottom), colour)
        else:
            if chart.kind == "line":
                pen.line(points, colour, 3)
            for point in points if chart.kind == "scatter" or len(points) == 1 else ():
                pen.circle(point, 4, colour)
        if name:
            pen.circle((legend_at + 5, 48), 5, colour)
            pen.text((legend_at + 16, 48), label := one_line(name, 20), _INK, anchor="lm")
            legend_at += 36 + pen.textlength(label)
    return picture


def _scale(low: float, high: float, start: float, end: float) -> Scale:
    # In halves, since the difference of two floats may be too large for one.
    if not (span := high / 2 - low / 2):
        return lambda value: (start + end) / 2
    return lambda value: start + (value / 2 - low / 2) / span * (end - start)


def _places(chart: Chart) -> list[float]:
    numbers = [x for x in chart.x if not isinstance(x, str)]
    if chart.kind != "bar" and len(numbers) == len(chart.x):
        return list(map(_scale(min(numbers), max(numbers), _LEFT + 10, _RIGHT - 10), numbers))
    slot = (_RIGHT - _LEFT) / len(chart.x)
    return [_LEFT + slot * (number + 0.5) for number in range(len(chart.x))]


def _round_values(low: float, high: float) -> list[float]:
    least = high / _MOST_GRID_STEPS - low / _MOST_GRID_STEPS
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= least)
    return [step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in ("DejaVuSans.ttf", "Arial.ttf"):  # Pillow's own has little but ASCII.
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


def _draw_axes(
    pen: ImageDraw.ImageDraw,
    chart: Chart,
    places: list[float],
    marks: list[float],
    height_of: Scale,
) -> None:
    for value in marks:
        y = height_of(value)
        pen.line((_LEFT, y, _RIGHT, y), _GRID)
        pen.text((_LEFT - 8, y), _label(value), _INK, anchor="rm")
    pen.line((_LEFT, _TOP, _LEFT, _BOTTOM + 2, _RIGHT, _BOTTOM + 2), _INK, 2)
    free_from = -math.inf
    for place, x in sorted(zip(places, chart.x, strict=True), key=lambda pair: pair[0]):
        half = pen.textlength(label := _label(x)) / 2
        if place - half >= free_from:
            pen.text((place, _BOTTOM + 20), label, _INK, anchor="mm")
            free_from = place + half + _LABEL_GAP


def _label(value: float | str) -> str:
    return one_line(value, 16) if isinstance(value, str) else f"{value:.6g}"
