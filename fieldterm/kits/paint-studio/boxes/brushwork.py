"""Turns lines and outlines into strokes of the brush."""

import numpy as np
from PIL import Image, ImageDraw

LONGEST_STROKE = 3000  # After this, the brush is loaded again.
MOST_STROKES = 20_000  # In one call, so that it ends well within a tool's timeout.


def check_range(name, value, low, high):
    if not low <= value <= high:
        raise ValueError(f"{name} must be from {low} to {high}, not {value}.")


def read_points(name, numbers, least):
    """Return `[x0, y0, x1, y1, …]` as an array of (x, y)."""
    if len(numbers) % 2 or len(numbers) < 2 * least:
        raise ValueError(
            f"{name} must be [x0, y0, x1, y1, …] with {least} or more points, "
            f"but it has {len(numbers)} numbers."
        )
    for number in numbers:
        check_range(f"Each number of {name}", number, -4000, 4000)
    return np.array(numbers, float).reshape(-1, 2)


def outline_mask(canvas, outline):
    """Return which pixels of the canvas are inside the polygon."""
    corners = read_points("outline", outline, 3)
    image = Image.new("1", (canvas.width, canvas.height))
    ImageDraw.Draw(image).polygon(corners.ravel().tolist(), fill=1)
    mask = np.array(image)
    if not mask.any():
        raise ValueError(f"outline is off the canvas, which is {canvas.width} by {canvas.height}.")
    return mask


def rounded(points):
    """Round a line's corners by Chaikin's method, and keep its ends."""
    for _ in range(6):
        cuts = np.stack([3 * points[:-1] + points[1:], points[:-1] + 3 * points[1:]], axis=1) / 4
        points = np.vstack([points[:1], cuts.reshape(-1, 2), points[-1:]])
    return points


def paint_line(canvas, points, paint, width, load=1.0, pickup=0.3):
    """Paint a smooth line. A line of no length is a dab."""
    if distances_along(points)[-1] < 1:
        points = points[0] + np.array([[-0.6, 0.1], [0.6, -0.1]]) * width
    path = rounded(points)
    distances = distances_along(path)
    for start in np.arange(0, distances[-1] - 0.1, LONGEST_STROKE):
        along = np.linspace(start, min(start + LONGEST_STROKE, distances[-1]), LONGEST_STROKE)
        piece = np.stack([np.interp(along, distances, axis) for axis in path.T], axis=1)
        canvas.drag(piece, paint, width, load, pickup)


def stroke_centres(mask, spacing, random):
    """Return points that are spread evenly but not regularly over the mask, in a random order."""
    rows, columns = np.nonzero(mask)
    count = max(1, round(len(rows) / spacing**2))
    if count > MOST_STROKES:
        raise ValueError(f"That would take {count:,} strokes. Use a wider or a longer stroke.")
    # One pixel from each square of a grid, which leaves fewer gaps than chance alone.
    order = random.permutation(len(rows))
    squares = (rows // spacing * mask.shape[1] + columns // spacing)[order]
    chosen = order[np.sort(np.unique(squares, return_index=True)[1])]
    return np.stack([columns[chosen], rows[chosen]], axis=1).astype(float)


def arc(centre, heading, length, curvature):
    """Return a path of constant curvature, whose middle is at `centre`."""
    headings = heading + curvature * np.linspace(-length / 2, length / 2, 13)
    path = np.stack([np.cos(headings), np.sin(headings)], axis=1).cumsum(axis=0) * length / 12
    return path - path[6] + centre


def paint_area(canvas, mask, paints, width, length, angle, around, cover, load, pickup):
    """Cover the mask with short strokes. With no paints, the brush is clean."""
    random = canvas.random()
    centres = stroke_centres(mask, np.sqrt(width * length / (3.6 * cover)), random)
    count = len(centres)
    if around is None:
        position = centres[:, 1]
        headings = np.full(count, -np.radians(angle))
        curvatures = random.normal(0, 0.3 / length, count)
    else:
        dx, dy = (centres - around).T
        position = np.hypot(dx, dy)
        headings = np.arctan2(dy, dx) + np.pi / 2
        curvatures = 1 / np.maximum(position, width / 2)
    headings += random.normal(0, 0.06, count)
    shares = (position - position.min()) / max(np.ptp(position), 1)
    shares += random.normal(0, 0.3 / max(len(paints), 2), count)
    # Scattered strokes keep their whole shape, and a solid area keeps its edge.
    edge = mask if cover >= 1 else None
    for centre, heading, curvature, share in zip(centres, headings, curvatures, shares):
        size = random.uniform(0.65, 1.3)
        path = arc(centre, heading, length * size, curvature)
        if random.random() < 0.5:
            path = path[::-1]
        paint = varied(gradient_at(paints, share), random) if paints else None
        canvas.drag(path, paint, width * size, load, pickup, edge)


def gradient_at(paints, share):
    """Mix the two paints on either side of `share`, which goes from 0 to 1."""
    stops = np.linspace(0, 1, len(paints))
    return np.array([np.interp(share, stops, channel) for channel in np.transpose(paints)])


def varied(paint, random):
    """No two loads of a brush are quite the same colour."""
    return paint * np.exp(random.normal(0, [0.09, 0.06, 0.09, 0.1]))
