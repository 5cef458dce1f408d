"""Lets a box import `fieldterm.compute` in a Python that does not have fieldterm."""

from __future__ import annotations

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

_COMPUTE = Path(__file__).parents[2] / "compute" / "__init__.py"


class _ComputeFinder:
    """Offers a `fieldterm` with nothing but `compute` in it. The rest needs our own packages."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name == "fieldterm":
            return ModuleSpec(name, None, is_package=True)
        if name == "fieldterm.compute":
            return importlib.util.spec_from_file_location(name, _COMPUTE)
        return None


def offer_compute(box_globals: dict[str, Any]) -> None:
    """Also give the library `display` and the like, which it finds on the kernel's package."""
    sys.meta_path.append(_ComputeFinder())  # Last, so that an installed fieldterm wins.
    vars(sys.modules[__name__.rpartition(".")[0]])["box_globals"] = box_globals
