"""A linen canvas, and a brush whose bristles lay wet paint and pick it up."""

import numpy as np
from PIL import Image

FORMAT_VERSION = 1
# What each pixel holds: the paint on top, the height of its surface, and how wet it is.
PAINT, HEIGHT, WETNESS = slice(0, 4), 4, 5
SPACING = 0.65  # Of bristles and of their steps, in pixels. Any wider would leave holes.
PICKUP_RATE = 0.03  # The most of a bristle's paint that is exchanged in one step.


class Canvas:
    def __init__(self, layers, strokes=0):
        self.layers = layers
        self.strokes = strokes
        self.height, self.width = layers.shape[:2]
        y, x = np.mgrid[: self.height, : self.width]
        grain = np.random.default_rng(0).random(x.shape)
        threads = np.sin(x * 1.7 + np.sin(y * 0.21)) * np.sin(y * 1.7 + np.sin(x * 0.17))
        self.weave = (0.3 + 0.25 * threads + 0.4 * grain).astype(np.float32)

    @classmethod
    def primed(cls, width=900, height=560, ground="#efe6d4"):
        layers = np.zeros((height, width, 6), np.float16)
        layers[..., PAINT] = paint_of(ground)
        return cls(layers)

    @classmethod
    def load(cls, path):
        with open(path, "rb") as file:
            version, strokes = np.load(file)
            if version != FORMAT_VERSION:
                raise ValueError(f"This canvas has version {version}, not {FORMAT_VERSION}.")
            return cls(np.load(file), int(strokes))

    def save(self, path):
        with open(path, "wb") as file:
            np.save(file, [FORMAT_VERSION, self.strokes])
            np.save(file, self.layers)

    def random(self):
        """Chance depends on the canvas alone, so the same calls always paint the same picture."""
        return np.random.default_rng(self.strokes)

    def drag(self, path, paint, width, load=1.0, pickup=0.3, mask=None):
        """Drag a brush along `path`, an array of (x, y). With `paint` None, the brush is clean.

        Arrays here have a row for each step along the path, and a column for each bristle.
        """
        random = self.random()
        self.strokes += 1
        x, y = bristle_tracks(path, width, random)
        is_inside = (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)
        if not is_inside.any():
            return
        x, y = x.clip(0, self.width - 1), y.clip(0, self.height - 1)
        under = self.layers[y, x].astype(np.float32)
        contact, ridges = bristle_marks(self.weave[y, x], load, random)
        contact *= is_inside
        if mask is not None:
            # Each stroke misses the edge by a little, as a hand does.
            dx, dy = random.integers(-1, 2, 2)
            contact *= mask[(y + dy).clip(0, self.height - 1), (x + dx).clip(0, self.width - 1)]

        bristles = x.shape[1]
        if paint is None:
            loaded = under[is_inside.argmax(axis=0), np.arange(bristles), PAINT]
            # It has only what it picks up, and dry paint does not move.
            contact *= 0.7 * under[..., WETNESS] * np.maximum.accumulate(under[..., WETNESS])
            wetness = under[..., WETNESS]
            exchange = PICKUP_RATE * pickup * is_inside * wetness
        else:
            loaded = np.tile(paint, (bristles, 1))
            loaded[:, 3] *= np.exp(0.13 * smooth_noise(bristles, 3, random))  # Not fully mixed.
            wetness = np.ones_like(contact)
            exchange = PICKUP_RATE * pickup * contact * under[..., WETNESS]
        carried = carried_paint(loaded, under[..., PAINT], exchange)
        height = 0.3 * under[..., HEIGHT] + ridges * min(1, 0.35 + width / 18)
        self._deposit(x, y, np.dstack([carried, height, wetness]), contact)

    def _deposit(self, x, y, values, contact):
        """Mix into each pixel the mean of what the bristles left on it."""
        left, top = x.min(), y.min()
        span = x.max() - left + 1
        cells = ((y - top) * span + x - left).ravel()
        weights = np.bincount(cells, contact.ravel())
        touched = np.flatnonzero(weights > 1e-3)
        weighted = (values * contact[..., None]).reshape(-1, 6)
        sums = np.stack([np.bincount(cells, column)[touched] for column in weighted.T], axis=1)
        cover = (weights[touched] / np.bincount(cells)[touched])[:, None]
        pixels = top + touched // span, left + touched % span
        laid = sums / weights[touched, None]
        self.layers[pixels] = self.layers[pixels] * (1 - cover) + laid * cover

    def picture(self):
        """Return the canvas as a Pillow image, lit from the upper left."""
        layers = self.layers.astype(np.float32)
        height = layers[..., HEIGHT]
        surface = height + 0.5 * self.weave * np.exp(-2.5 * height)
        slope_y, slope_x = np.gradient(surface)
        facing = np.tanh(1.6 * slope_x + 2.3 * slope_y)[..., None]
        gloss = 0.2 * layers[..., WETNESS, None] * facing.clip(0) ** 2
        rgb = rgb_of(layers[..., PAINT]) * (1 + 0.17 * facing) + gloss
        return Image.fromarray((rgb.clip(0, 1) * 255).round().astype(np.uint8))


def smooth_noise(count, period, random):
    knots = random.standard_normal(int(count / period) + 2)
    return np.interp(np.arange(count) / period, np.arange(len(knots)), knots)


def distances_along(path):
    return np.append(0, np.hypot(*np.diff(path, axis=0).T).cumsum())


def bristle_tracks(path, width, random):
    """Return the x and the y of the pixel under each bristle at each step."""
    distances = distances_along(path)
    length = distances[-1]
    along = np.linspace(0, length, int(length / SPACING) + 3)
    x, y = (np.interp(along, distances, axis) for axis in path.T)
    heading = np.arctan2(np.gradient(y), np.gradient(x))
    # The brush spreads as it lands, and narrows as it lifts.
    landing = np.minimum(along / min(0.6 * width, 0.4 * length), 1)
    lifting = np.minimum((length - along) / min(2.5 * width, 0.6 * length), 1)
    spread = np.sqrt(0.1 + 0.9 * landing * (2 - landing)) * (0.3 + 0.7 * lifting * (2 - lifting))
    spread *= 1 + 0.06 * smooth_noise(len(along), 25, random)
    across = np.outer(spread, np.linspace(-width / 2, width / 2, int(width / SPACING) + 3))
    tracks_x = x[:, None] - across * np.sin(heading)[:, None]
    tracks_y = y[:, None] + across * np.cos(heading)[:, None]
    return np.floor(tracks_x).astype(int), np.floor(tracks_y).astype(int)


def bristle_marks(weave, load, random):
    """Return how fully each bristle touches at each step, and how thick a ridge it leaves."""
    steps, bristles = weave.shape
    along = np.linspace(0, 1, steps)[:, None]
    across = np.abs(np.linspace(-1, 1, bristles))
    clumps = smooth_noise(bristles, 2.5, random)
    # A bristle that is running dry touches only the tops of the threads.
    supply = load * (1.9 - 1.35 * along**2) * (1 + 0.22 * clumps) * (1 - 0.45 * across**4)
    contact = (2.2 * (supply - weave)).clip(0, 1)
    contact[:, [0, -1]] *= 0.5
    ridges = load * (1 - 0.55 * along) * (0.8 + 0.2 * clumps + 0.25 * across**3)
    return contact, ridges.clip(0)


def carried_paint(loaded, under, exchange):
    """Return the paint on each bristle, which at each step swaps a share for the paint under it.

    This is `paint += exchange * (under - paint)`, solved for all the steps at once.
    """
    exchange = exchange.astype(np.float64)[..., None]
    kept = np.cumprod(1 - exchange, axis=0)
    return kept * (loaded + np.cumsum(exchange * under / kept, axis=0))
