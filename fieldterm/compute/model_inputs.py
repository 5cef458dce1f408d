"""Turns a picture into the tensor that a vision model takes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PIL import Image

from .checks import Array


def normalised_batch(image: Image.Image, mean: Sequence[float], spread: Sequence[float]) -> Array:
    """Return (pixels in 0..1 − mean) / spread, with the shape (1, 3, height, width)."""
    planes = np.asarray(image).transpose(2, 0, 1).astype(np.float32, order="C")
    planes -= 255 * np.array(mean, np.float32)[:, None, None]
    planes /= 255 * np.array(spread, np.float32)[:, None, None]
    return planes[None]
