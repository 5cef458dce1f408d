"""Run this in the middle of a chat, and the agent has one more tool from its next round."""

import numpy as np


@ai_tool(namespace="paint", effects=["CONTROL_RUNTIME"])
def scribble(outline: list[float], color: str, density: float = 3, width: float = 5):
    """Fill a polygon with rows of wandering loops, for foliage, clouds or wool.

    outline: [x0, y0, x1, y1, …]
    color: #rrggbb, or a tube's name.
    density: How many rows there are in 100 pixels, from 1 to 8.
    """
    check_range("density", density, 1, 8)
    check_brush(width)
    canvas = current_canvas()  # A rewind replaces the canvas, so it cannot be kept between calls.
    paint = paint_of(color)
    mask = outline_mask(canvas, outline)
    random = canvas.random()
    spacing = 100 / density
    rows = scribble_rows(mask, spacing)
    for y, left, right in rows:
        path = loops(y, left, right, spacing, random)
        # The brush is loaded again every few loops.
        for start in range(0, len(path) - 1, 60):
            canvas.drag(path[start : start + 61], varied(paint, random), width, pickup=0.15)
    return {"rows": len({y for y, _, _ in rows}), "strokes": canvas.strokes}


def scribble_rows(mask, spacing):
    """Return (y, left, right) for each stretch of a row that is inside the mask."""
    inside = np.flatnonzero(mask.any(axis=1))
    count = max(1, round(len(inside) / spacing))
    heights = (inside[0] + inside[-1]) / 2 + (np.arange(count) - (count - 1) / 2) * spacing
    rows = []
    for y in heights.astype(int):
        edges = np.flatnonzero(np.diff(mask[y], prepend=False, append=False))
        rows += [(y, left, right) for left, right in edges.reshape(-1, 2)]
    return rows


def loops(y, left, right, spacing, random):
    """Return a path that circles as it moves along a row, and drifts in size, pace and height."""
    radius = min(0.55 * spacing, (right - left) / 2)
    count = 24 * max(1, round((right - left) / (0.7 * spacing)))

    def drift(amount):
        return amount * smooth_noise(count, 20, random).clip(-2, 2)

    turn = random.uniform(0, 2 * np.pi) + np.cumsum(2 * np.pi / 24 * (1 + drift(0.2)))
    size = radius * (1 + drift(0.25))
    x = np.linspace(left + radius, right - radius, count) + drift(0.3 * radius)
    return np.stack([x + size * np.cos(turn), y + drift(0.35 * radius) + size * np.sin(turn)], 1)
