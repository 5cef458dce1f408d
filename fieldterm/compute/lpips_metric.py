"""LPIPS (Zhang et al. 2018; version 0.1, AlexNet): how different two pictures look.

The engine builds the two graphs, in notebook/models/lpips_graphs.py.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from .checks import Array, as_pixels
from .model_files import find_file
from .onnx_sessions import run_model, sessions

_MIN_SIDE = 32
_BATCH = 16


class Lpips:
    """`model` is the published network, or a folder with distance.onnx and gradient.onnx."""

    def __init__(
        self,
        model: Any = "lpips:alex",
        *,
        download: bool = False,
        provider: str = "auto",
        threads: int = 0,
    ) -> None:
        self._model = model
        self._download = download
        self._provider, self._threads = provider, threads
        self._paths: dict[str, Path] = {}

    def __repr__(self) -> str:
        return f"Lpips({str(self._model)!r})"

    def distance(self, a: Any, b: Any) -> float:
        """Return 0 for equal pictures, and more the more they differ."""
        return float(self._distances(*_pair(a, b))[0])

    def distances(self, many: Any, target: Any) -> Array:
        """Return each picture's distance to the target, or to its own in a list of targets."""
        if not _is_several(many):
            raise ValueError("many must be a list of pictures, or have the shape (n, h, w, 3)")
        if not len(many):
            raise ValueError("many is empty: it has no pictures")
        given = target if _is_several(target) else [target]
        if len(given) not in (1, len(many)):
            raise ValueError(f"there are {len(given)} targets for {len(many)} pictures")
        named = {f"picture {index}": picture for index, picture in enumerate(many)}
        named.update({f"target {index}": picture for index, picture in enumerate(given)})
        pixels = _of_one_size(named)
        candidates, targets = pixels[: len(many)], pixels[len(many) :]
        parts = []
        for start in range(0, len(candidates), _BATCH):
            batch = slice(start, start + _BATCH)
            references = targets if len(targets) == 1 else targets[batch]
            parts.append(self._distances(np.stack(candidates[batch]), np.stack(references)))
        return np.concatenate(parts)

    def distance_and_gradient(self, a: Any, b: Any) -> tuple[float, Array]:
        """Also return the gradient by a's pixels in 0..1. It is grey if a is a grey array."""
        candidate, reference = _pair(a, b)
        distances, gradients = self._session("gradient.onnx").run(
            ["distance", "gradient"], {"candidate": candidate, "reference": reference}
        )
        gradient = gradients[0]
        if isinstance(a, np.ndarray) and a.shape[2:] in ((), (1,)):
            gradient = gradient.sum(axis=2).reshape(a.shape)
        return float(distances[0]), gradient

    def _distances(self, candidates: Array, references: Array) -> Array:
        inputs = {"candidate": candidates, "reference": references}
        return run_model(self._session("distance.onnx"), "distance", inputs, "LPIPS")

    def _session(self, file: str) -> Any:
        if file not in self._paths:
            self._paths[file] = find_file(self._model, file, self._download)
        return sessions.open(self._paths[file], provider=self._provider, threads=self._threads)


lpips = Lpips()


def _is_several(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        # A picture has at most 4 channels, and is wider than that.
        return value.ndim == 4 or (value.ndim == 3 and value.shape[2] > 4)
    return isinstance(value, (list, tuple))


def _pair(a: Any, b: Any) -> tuple[Array, Array]:
    first, second = _of_one_size({"a": a, "b": b})
    return first[None], second[None]


def _of_one_size(pictures: dict[str, Any]) -> list[Array]:
    arrays = [as_pixels(picture, name) for name, picture in pictures.items()]
    sizes = [f"{name} is {a.shape[1]} × {a.shape[0]}" for name, a in zip(pictures, arrays)]
    for size, array in zip(sizes, arrays):
        if min(array.shape[:2]) < _MIN_SIDE:
            raise ValueError(f"LPIPS needs at least {_MIN_SIDE} pixels on a side, but {size}")
        if array.shape != arrays[0].shape:
            raise ValueError(f"LPIPS compares pictures of one size, but {sizes[0]} and {size}")
    return arrays
