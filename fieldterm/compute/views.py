"""How results show themselves in a box: drawings, pictures, curves and animations."""

from __future__ import annotations

import asyncio
import io
import itertools
import sys
import time
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageDraw, PngImagePlugin

from .checks import Array, as_array, as_drawing, as_image, as_points, check_count, check_positive

PAPER = (250, 247, 240)
INK = (36, 36, 40)
_LINE_ART_KEY = "fieldterm-line-art"  # The same as in fieldterm/pictures.py.
_MARGIN = 0.04
_SUPERSAMPLING = 3
_MAX_CURVE_POINTS = 150
_animation_numbers = itertools.count(1)


class View:
    """A picture with a caption. A terminal shows line art in Braille, and the rest in colour."""

    def __init__(self, image: Image.Image, caption: str, is_line_art: bool = False) -> None:
        self.image = image
        self.caption = caption
        self.is_line_art = is_line_art

    def __repr__(self) -> str:
        return f"<View of {self.caption}, {self.image.width} × {self.image.height}>"

    def save(self, path: Any) -> None:
        self.image.save(path)

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        chunks = PngImagePlugin.PngInfo()
        if self.is_line_art:
            chunks.add_text(_LINE_ART_KEY, "1")
        self.image.save(png, "PNG", compress_level=1, pnginfo=chunks)
        return png.getvalue()

    def _fieldterm_view_(self) -> View:
        """The kernel shows any value that has this method as what the method returns."""
        return self


def box_function(name: str) -> Any:
    """Return one of the names that every box has, or None outside a box."""
    return getattr(sys.modules.get("_kernel"), "box_globals", {}).get(name)


def show(value: Any, channel: str = "") -> None:
    """Add a value to the box's output, in place of the channel's last. It needs a box."""
    if display := box_function("display"):
        display(value, channel)


def picture(value: Any, caption: str = "picture") -> View:
    """Show a path, a Pillow image, or a grey, RGB or RGBA array of bytes or of 0..1."""
    return View(as_image(value), caption)


def curves(series: Any, title: str = "") -> Any:
    """Chart a list of values, or `{name: values}`. A long one is averaged over runs of steps.

    Outside a box there are no charts, and this returns the points: `{name: {step: value}}`.
    """
    named = series if isinstance(series, Mapping) else {"": series}
    arrays = {name: as_array(values, f"the curve {name}".strip()) for name, values in named.items()}
    if not arrays or any(values.ndim != 1 or not values.size for values in arrays.values()):
        raise ValueError("a curve must be a list of at least one number")
    run = -(-max(map(len, arrays.values())) // _MAX_CURVE_POINTS)
    points = {
        name: {start: values[start : start + run].mean() for start in range(0, len(values), run)}
        for name, values in arrays.items()
    }
    chart = box_function("chart")
    if chart is None:
        return points
    shown = chart(points, "line", title)
    # The usual text is a table of every point, which would flood `box run` and the agent.
    summaries = [title] if title else []
    for name, curve in points.items():
        values = list(curve.values())
        summaries.append(f"{name} from {values[0]:.4g} to {values[-1]:.4g}".strip())
    shown["text"] = "; ".join(summaries)
    return shown


def draw(
    drawing: Any = None,
    points: Any = None,
    *,
    colours: Any = INK,
    widths: Any = 1.5,
    point_colours: Any = INK,
    radius: float = 1.5,
    size: tuple[int, int] = (720, 480),
    bounds: Any = None,
    background: Any = PAPER,
    caption: str = "drawing",
) -> View:
    """Draw strokes, points or both, with y down and z ignored. The picture is at most `size`.

    A colour is a name, "#rrggbb", or RGB as bytes or as floats in 0..1. `colours` and `widths` are
    one value, or one for each stroke, which may in turn be one for each of its points.
    `bounds` is (left, top, right, bottom), and holds the view still. Widths are in pixels.
    """
    if drawing is None and points is None:
        raise ValueError("there is nothing to draw: give a drawing, points or both")
    check_positive(radius, "radius")
    strokes = [] if drawing is None else [stroke[:, :2] for stroke in as_drawing(drawing)]
    dots = np.zeros((0, 2)) if points is None else as_points(points)[:, :2]
    corner, scale, (width, height) = _fit(np.concatenate([*strokes, dots]), bounds, size)

    canvas_size = (width * _SUPERSAMPLING, height * _SUPERSAMPLING)
    image = Image.new("RGB", canvas_size, _rgb_rows(background, 1, "background")[0])
    pen = ImageDraw.Draw(image)
    if _is_one_colour(colours):
        colours = [colours] * len(strokes)
    if np.isscalar(widths):
        widths = [widths] * len(strokes)
    for name, values in (("colours", colours), ("widths", widths)):
        if len(values) != len(strokes):
            raise ValueError(f"there are {len(values)} {name} for {len(strokes)} strokes")
    for stroke, colour, stroke_width in zip(strokes, colours, widths):
        _draw_stroke(pen, (stroke - corner) * scale * _SUPERSAMPLING, colour, stroke_width)
    centres = ((dots - corner) * scale * _SUPERSAMPLING).tolist()
    for centre, colour in zip(centres, _rgb_rows(point_colours, len(dots), "point_colours")):
        _draw_disc(pen, centre, radius * _SUPERSAMPLING, colour)
    return View(image.reduce(_SUPERSAMPLING), caption, is_line_art=True)


async def animate(frames: Iterable[Any], fps: float = 10) -> None:
    """Show each frame in place of the last. Other boxes can run meanwhile.

    In low-bandwidth mode the app skips frames, so the animation keeps its speed.
    """
    check_positive(fps, "fps")
    channel = f"animation {next(_animation_numbers)}"
    due = time.monotonic()
    for frame in frames:
        show(frame, channel)
        due = max(due + 1 / fps, time.monotonic())
        await asyncio.sleep(due - time.monotonic())


def _fit(points: Array, bounds: Any, size: tuple[int, int]) -> tuple[Array, float, list[int]]:
    """Return the view's top left corner, its pixels for each unit, and its size in pixels."""
    for side in size:
        check_count(side, "a side of size")
    if bounds is None:
        low, high = points.min(axis=0), points.max(axis=0)
        margin = _MARGIN * (high - low).max() or 1
        low, high = low - margin, high + margin
    else:
        edges = as_array(bounds, "bounds")
        if edges.shape != (4,) or (edges[2:] <= edges[:2]).any():
            raise ValueError(f"bounds must be (left, top, right, bottom), not {bounds!r}")
        low, high = edges[:2], edges[2:]
    scale = float((np.array(size) / (high - low)).min())
    return low, scale, [max(1, round(side * scale)) for side in high - low]


def _is_one_colour(value: Any) -> bool:
    if isinstance(value, str):
        return True
    return len(value) == 3 and all(isinstance(part, (int, float, np.number)) for part in value)


def _rgb_rows(value: Any, count: int, name: str) -> list[tuple[int, ...]]:
    """Return `count` colours as bytes, from one colour or from that many."""
    if _is_one_colour(value):
        return [_rgb(value, name)] * count
    if len(value) != count:
        raise ValueError(f"there are {len(value)} {name} for {count} points")
    return [_rgb(colour, name) for colour in value]


def _rgb(colour: Any, name: str) -> tuple[int, ...]:
    if isinstance(colour, str):
        return ImageColor.getrgb(colour)[:3]
    parts = as_array(colour, name)
    if parts.shape != (3,):
        raise ValueError(f"a colour in {name} must be a name or three numbers, not {colour!r}")
    if parts.max() <= 1 and np.asarray(colour).dtype != np.uint8:
        parts = parts * 255
    return tuple(np.clip(np.rint(parts), 0, 255).astype(int).tolist())


def _draw_stroke(pen: ImageDraw.ImageDraw, stroke: Array, colour: Any, width: Any) -> None:
    colours = _rgb_rows(colour, len(stroke), "colours")
    pixels = as_array(width, "widths") * _SUPERSAMPLING
    if pixels.shape not in ((), (len(stroke),)):
        raise ValueError(f"there are {pixels.size} widths for {len(stroke)} points")
    widths = np.broadcast_to(np.maximum(np.rint(pixels), 1), len(stroke)).astype(int).tolist()
    places = stroke.tolist()
    for index, place in enumerate(places):
        if index:
            pen.line([*places[index - 1], *place], colours[index], widths[index])
        _draw_disc(pen, place, widths[index] / 2, colours[index])  # A round joint.


def _draw_disc(
    pen: ImageDraw.ImageDraw, centre: list[float], radius: float, colour: tuple[int, ...]
) -> None:
    x, y = centre
    reach = max(radius - 0.5, 0)  # Pillow includes both edges.
    pen.ellipse((x - reach, y - reach, x + reach, y + reach), colour)
