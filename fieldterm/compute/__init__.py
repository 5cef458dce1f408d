"""Small models to experiment with in a box. docs/compute.md lists the public names.

This package runs on the user's Python 3.9+. It needs only numpy, Pillow and onnxruntime, and
imports nothing else of fieldterm. A module is imported when one of its names is first used.
"""

from __future__ import annotations

import importlib
import os
from typing import Any

# fieldterm/__init__.py is not run in a Python that lacks fieldterm.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

_NAMES_BY_MODULE = {
    "clip_model": ("Clip", "clip"),
    "clouds": ("chamfer", "contour_components", "flow_samples", "mixture_source"),
    "deep_sets": ("Steering", "train_deep_sets", "train_equivariant"),
    "depth": ("Depth", "DepthWorker"),
    "flows": ("FlowField", "flow_match"),
    "lpips_metric": ("Lpips", "lpips"),
    "mlp": ("MlpWeights",),
    "onnx_sessions": ("sessions",),
    "particles": ("Particles",),
    "pen.corpora": ("pen_corpus",),
    "pen.guides": ("FollowGuide",),
    "pen.hatching": ("hatch",),
    "pen.measures": ("curliness", "following", "joins", "probe"),
    "pen.model": ("PenModel",),
    "pen.pen": ("Pen", "PenLine"),
    "pen.sensing": ("Sensing",),
    "pen.training": ("train_pen",),
    "pen.views": (
        "draw_cell",
        "draw_cells",
        "draw_futures",
        "draw_mixture",
        "draw_pressure",
        "draw_sensing",
    ),
    "stipples": ("Stipple", "stipple"),
    "views": ("View", "animate", "curves", "draw", "picture"),
}
_MODULES_BY_NAME = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = sorted(_MODULES_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULES_BY_NAME[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
