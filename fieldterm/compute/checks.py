"""Checks of arguments. Each raises a ValueError that names the argument and the cause."""

from __future__ import annotations

import math
import os
from collections.abc import Collection
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from PIL import Image

Array = NDArray[Any]
Drawing = list[Array]
"""Strokes, each of shape (n, 2) or (n, 3). y points down."""


def as_array(value: Any, name: str, dtype: type = np.float64) -> Array:
    """Return an array of finite numbers, of any shape."""
    try:
        array: Array = np.asarray(value, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    is_finite = np.isfinite(array)
    if not is_finite.all():
        index = tuple(np.argwhere(~is_finite)[0].tolist())
        cause = "a NaN" if np.isnan(array[index]) else "an infinity"
        raise ValueError(f"{name} has {cause} at index {list(index)}")
    return array


def as_points(value: Any, name: str = "points", dimensions: Collection[int] = (2, 3)) -> Array:
    """Return at least one point, as rows."""
    points = as_array(value, name)
    if not points.size:
        raise ValueError(f"{name} is empty: it has no points")
    if points.ndim != 2 or points.shape[1] not in dimensions:
        shapes = " or ".join(f"(n, {count})" for count in dimensions)
        raise ValueError(f"{name} must have the shape {shapes}, not {points.shape}")
    return points


def as_drawing(value: Any, name: str = "drawing") -> Drawing:
    """Return the strokes that have points. A single stroke counts as a drawing."""
    if isinstance(value, np.ndarray) and value.ndim < 3:
        return [as_points(value, name)]
    try:
        items = list(value)
    except TypeError:
        raise ValueError(f"{name} must be a list of strokes, not {type(value).__name__}") from None
    if items and _is_point(items[0]):
        return [as_points(items, name)]
    arrays = [as_array(item, f"stroke {index} of {name}") for index, item in enumerate(items)]
    strokes = [
        as_points(array, f"stroke {index} of {name}")
        for index, array in enumerate(arrays)
        if array.size
    ]
    if not strokes:
        raise ValueError(f"{name} is empty: it has no stroke with a point")
    if len({stroke.shape[1] for stroke in strokes}) > 1:
        raise ValueError(f"{name} mixes 2D and 3D strokes")
    return strokes


def _is_point(value: Any) -> bool:
    is_sequence = isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) == 1
    return is_sequence and len(value) > 0 and isinstance(value[0], Real)


def as_pixels(value: Any, name: str = "picture") -> Array:
    """Return float32 RGB in 0..1, of shape (height, width, 3). What is transparent becomes white.

    The value is a path, a Pillow image, a View, or a grey, RGB or RGBA array: bytes, or 0..1.
    """
    from PIL import Image, ImageOps

    value = getattr(value, "image", value)
    if isinstance(value, (str, os.PathLike)):
        with Image.open(os.path.expanduser(value)) as opened:
            value = ImageOps.exif_transpose(opened)
    if isinstance(value, Image.Image) and not value.mode.startswith("I;16"):
        value = value.convert("RGBA")

    pixels = as_array(value, name, np.float32)
    stored_type = np.asarray(value).dtype
    if stored_type.kind == "u" and stored_type.itemsize <= 2:
        pixels = pixels / np.float32(np.iinfo(stored_type).max)
    shape = pixels.shape
    if pixels.ndim == 2:
        pixels = pixels[:, :, None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size:
        raise ValueError(
            f"{name} must have the shape (height, width) or (height, width, 3 or 4), not {shape}"
        )
    if pixels.min() < -1e-4 or pixels.max() > 1 + 1e-4:
        raise ValueError(
            f"{name} must be uint8 or lie in 0..1, but runs from {pixels.min():g}"
            f" to {pixels.max():g}"
        )
    if pixels.shape[2] == 1:
        pixels = pixels.repeat(3, axis=2)
    elif pixels.shape[2] == 4:
        alpha = pixels[:, :, 3:]
        pixels = pixels[:, :, :3] * alpha + (1 - alpha)
    return np.clip(pixels, 0, 1)


def as_image(value: Any, name: str = "picture") -> Image.Image:
    """Return an RGB Pillow image of anything that `as_pixels` takes."""
    from PIL import Image

    # These are already bytes, and the way through floats would cost as much as a small model.
    value = getattr(value, "image", value)
    if isinstance(value, np.ndarray) and value.dtype == np.uint8 and value.shape[2:] == (3,):
        value = Image.fromarray(value) if value.size else value
    is_rgb = isinstance(value, Image.Image) and value.mode == "RGB"
    if is_rgb and min(value.size) and not value.info.get("transparency"):
        image: Image.Image = value.copy()
        return image
    return Image.fromarray(np.rint(as_pixels(value, name) * 255).astype(np.uint8))


def check_count(value: Any, name: str, minimum: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}")


def check_number(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> None:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    if not low <= float(value) <= high:
        allowed = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be {allowed}, not {value!r}")


def check_positive(value: Any, name: str) -> None:
    check_number(value, name)
    if value <= 0:
        raise ValueError(f"{name} must be above 0, not {value!r}")


def check_choice(value: Any, name: str, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
