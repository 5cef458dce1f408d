"""Pictures of what a pen predicts, remembers and senses."""

from __future__ import annotations

from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from ..checks import Array, check_count
from ..views import INK, PAPER, View, draw
from .measures import replay
from .pen import Pen, as_model, check_cell
from .trail import STEP, Trail, as_strokes, to_pairs

COLD, NEUTRAL, WARM = (30, 100, 220), (150, 148, 145), (225, 70, 30)
MIN_ELLIPSE_WEIGHT = 0.01
THINNEST, THICKEST = 0.3, 4.0
DENSITY_SIZE = (720, 480)


def _ramp(shares: Array, *colours: tuple[int, int, int]) -> Array:
    """A colour for each share in 0..1, along evenly spaced colours."""
    stops = np.linspace(0, 1, len(colours))
    channels = [np.interp(shares, stops, channel) for channel in zip(*colours)]
    return np.stack(channels, axis=-1).round().astype(np.uint8)


def _around(centre: Array, reach: float) -> list[float]:
    x, y = centre
    return [x - 1.5 * reach, y - reach, x + 1.5 * reach, y + reach]


def _page(pen: Pen) -> list[Array]:
    return (pen.added_ink + pen.trail).drawing()


def draw_mixture(pen: Pen) -> View:
    """The end of the pen's line, and a 2σ ellipse for each component that weighs over 0.01."""
    weights, means, covariances, lift = pen.distribution()
    shown = [index for index in np.argsort(weights) if weights[index] > MIN_ELLIPSE_WEIGHT]
    circle = to_pairs(np.exp(1j * np.linspace(0, 2 * np.pi, 49)))
    variances, axes = np.linalg.eigh(covariances)
    radii = 2 * np.sqrt(variances.clip(0))
    ellipses = [means[index] + (circle * radii[index]) @ axes[index].T for index in shown]
    ink = _page(pen)
    reach = np.abs(np.concatenate([*ellipses, [pen.position]]) - pen.position).max()
    return draw(
        ink + ellipses,
        [pen.position],
        colours=[INK] * len(ink) + list(_ramp(weights[shown], (240, 175, 120), WARM)),
        widths=[2.5] * len(ink) + list(1 + 2 * weights[shown]),
        radius=4,
        bounds=_around(pen.position, max(1.2 * reach, 3 * STEP)),
        caption=f"{len(shown)} of {len(weights)} components; the chance of lifting is {lift:.0%}",
    )


def _draw_values(trail: Trail, values: Array, caption: str, **style: Any) -> View:
    centred = values - np.median(values)
    limit = np.percentile(np.abs(centred), 95) or 1
    colours = trail.split(_ramp(0.5 + centred / limit / 2, COLD, NEUTRAL, WARM))
    view = draw(trail.drawing(), colours=colours, caption=caption, **style)
    return View(view.image, caption)  # Braille would lose the colours, which are the point.


def draw_cell(model: Any, drawing: Any, cell: int) -> View:
    """The drawing, blue where a cell is below its median, and red where it is above."""
    model, trail = as_model(model), Trail.from_strokes(as_strokes(drawing))
    check_cell(model, cell)
    return _draw_values(trail, replay(model, trail).cells[1:, 0, cell], f"cell {cell}", widths=2.5)


def draw_cells(model: Any, drawing: Any, count: int = 12) -> View:
    """The drawing coloured by each of the cells that vary most along it."""
    check_count(count, "count")
    trail = Trail.from_strokes(as_strokes(drawing))
    cells = replay(as_model(model), trail).cells[1:, 0]
    # A cell acts through a tanh, so one that only grows without bound is not lively.
    liveliest = np.argsort(-np.tanh(cells).std(axis=0))[:count].tolist()
    tiles = [_draw_values(trail, cells[:, cell], "", size=(360, 180)).image for cell in liveliest]
    label_height, columns = 16, 2 if tiles[0].width > 240 else 4
    width, height = max(tiles[0].width, 60), tiles[0].height + label_height
    sheet = Image.new("RGB", (columns * width, -(-len(tiles) // columns) * height), PAPER)
    for index, (cell, tile) in enumerate(zip(liveliest, tiles)):
        left, top = index % columns * width, index // columns * height
        sheet.paste(tile, (left, top + label_height))
        ImageDraw.Draw(sheet).text((left + 12, top + 4), f"cell {cell}", INK)
    return View(sheet, f"cells {', '.join(map(str, liveliest))}")


def draw_pressure(model: Any, drawing: Any) -> View:
    """The drawing, thick where the pen is least likely to lift."""
    model, trail = as_model(model), Trail.from_strokes(as_strokes(drawing))
    logits = model.network.head(replay(model, trail).hidden[:-1, 0])[:, -1]
    log_chances = -np.logaddexp(0, -logits)
    widths = np.interp(log_chances, (log_chances.min(), log_chances.max()), (THICKEST, THINNEST))
    return draw(trail.drawing(), widths=trail.split(widths), caption="pressure")


def draw_futures(pen: Pen, drawing: Any = None, count: int = 400, steps: int = 60) -> View:
    """How many futures pass through each place, on a logarithmic scale."""
    if drawing is not None:
        pen = pen.fork().feed(drawing)
    futures, ink = pen.futures(count=count, steps=steps), _page(pen)
    points = np.concatenate([stroke for future in futures for stroke in future])
    # A few futures stray far, and would shrink the rest.
    kept = np.concatenate([np.percentile(points, [0.5, 99.5], axis=0), *ink])
    margin = 0.05 * np.ptp(kept, axis=0).max() + 1
    low, high = kept.min(axis=0) - margin, kept.max(axis=0) + margin
    scale = (np.array(DENSITY_SIZE) / (high - low)).min()
    width, height = np.ceil((high - low) * scale).astype(int).tolist()

    def cover(strokes: list[Array], line_width: int) -> Array:
        mask = Image.new("L", (2 * width, 2 * height))
        canvas = ImageDraw.Draw(mask)
        for stroke in strokes:
            canvas.line((2 * scale * (stroke - low)).ravel().tolist(), 255, line_width, "curve")
        return np.asarray(mask.reduce(2), np.float32) / 255

    density = np.log1p(sum(cover(future, 1) for future in futures))
    colours = _ramp(density / (density.max() or 1), PAPER, (245, 180, 100), WARM, (90, 20, 70))
    inked = cover(ink, 4)[:, :, None]
    pixels = (colours * (1 - inked) + np.array(INK) * inked).astype(np.uint8)
    return View(Image.fromarray(pixels), f"{count} futures of {steps} steps")


def sensed_points(pen: Pen) -> Array:
    """The nearest ink in reach in each wedge that has any."""
    sensing = pen.model.sensing
    if sensing is None:
        raise ValueError("this pen senses nothing: train it with sensing=Sensing()")
    ink = (pen.added_ink + pen.trail[: -sensing.recent]).points
    position = complex(*pen.position)
    ink = ink[np.abs(ink - position) < sensing.radius]
    ink = ink[np.argsort(np.abs(ink - position))]
    return to_pairs(ink[np.unique(sensing.sector_of(ink - position), return_index=True)[1]])


def draw_sensing(pen: Pen) -> View:
    """A ray from the pen to the ink that each wedge senses."""
    sensed, ink = sensed_points(pen), _page(pen)
    assert pen.model.sensing
    radius = pen.model.sensing.radius
    reach = pen.position + to_pairs(radius * np.exp(1j * np.linspace(0, 2 * np.pi, 97)))
    rays = [np.array([pen.position, point]) for point in sensed]
    return draw(
        [reach, *ink, *rays],
        [pen.position, *sensed],
        colours=[NEUTRAL] + [INK] * len(ink) + [WARM] * len(rays),
        point_colours=WARM,
        radius=3.5,
        bounds=_around(pen.position, 1.6 * radius),
        caption=f"ink in {len(rays)} of {pen.model.sensing.sectors} wedges",
    )
