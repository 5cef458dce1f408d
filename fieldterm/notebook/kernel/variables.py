"""Describes the boxes' variables briefly, at a cost that does not grow with their size."""

from __future__ import annotations

import reprlib
import sys
import time
from collections.abc import Mapping
from itertools import islice
from types import FrameType, ModuleType
from typing import Any

MAX_PREVIEW_CHARS = 300
_MAX_ITEMS = 50
_SECONDS_PER_VALUE = 1.0
_SECONDS_IN_ALL = 5.0
_CONTAINERS = (dict, list, set, frozenset)


class _TooSlow(BaseException):
    pass


class _ShortRepr(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 2
        self.maxlist = self.maxtuple = self.maxset = self.maxfrozenset = _MAX_ITEMS
        self.maxdict = self.maxdeque = self.maxarray = _MAX_ITEMS
        self.maxstring = self.maxlong = self.maxother = 4 * MAX_PREVIEW_CHARS

    def repr1(self, value: Any, level: int) -> str:
        if isinstance(value, (bytes, bytearray)):
            return repr(value[: self.maxstring])
        # reprlib sorts a whole dict or set, and does not shorten a subclass such as Counter.
        if isinstance(value, dict):
            items = [
                f"{self.repr1(key, level - 1)}: {self.repr1(item, level - 1)}"
                for key, item in islice(value.items(), _MAX_ITEMS if level > 0 else 0)
            ]
            if len(items) < len(value):
                items.append("...")
            return "{" + ", ".join(items) + "}"
        if isinstance(value, (set, frozenset)) and len(value) > _MAX_ITEMS:
            value = set(islice(value, _MAX_ITEMS + 1))
        return super().repr1(value, level)


def type_name(value: Any) -> str:
    return type(value).__name__


def size_of(value: Any) -> str:
    """Return a shape such as `600 × 9`, a built-in container's length, or ""."""
    if isinstance(value, (*_CONTAINERS, tuple, str, bytes, bytearray)):
        return f"{len(value):,}"
    # Asking the type first leaves proxies and mocks alone, which make up any attribute.
    shape = value.shape if hasattr(type(value), "shape") else None
    if isinstance(shape, tuple) and all(isinstance(length, int) for length in shape):
        return " × ".join(f"{length:,}" for length in shape)
    return ""


def preview(value: Any, max_chars: int = MAX_PREVIEW_CHARS) -> str:
    """Return one line. For a data frame it lists the columns, which say more than its first row."""
    library = type(value).__module__.partition(".")[0]
    if library in ("pandas", "polars") and type_name(value) == "DataFrame":
        text = "columns: " + ", ".join(map(str, value.columns[:max_chars]))
    elif isinstance(value, str):
        text = repr(value[:max_chars])
    else:
        text = " ".join(_ShortRepr().repr(value).split())
    return shorten(text, max_chars)


def shorten(text: str, max_chars: int = MAX_PREVIEW_CHARS) -> str:
    return text if len(text) <= max_chars else text[: max_chars - 1] + "…"


def describe_variables(variables_by_box: Mapping[str, Mapping[str, Any]]) -> list[dict[str, str]]:
    """Describe each variable but modules and private names. Call this in a thread of its own."""
    final_deadline = time.monotonic() + _SECONDS_IN_ALL
    descriptions = []
    for box, variables in variables_by_box.items():
        for name, value in variables.items():
            if str(name).startswith("_") or issubclass(type(value), ModuleType):
                continue
            deadline = min(final_deadline, time.monotonic() + _SECONDS_PER_VALUE)
            size, text = _size_and_preview(value, deadline)
            descriptions.append(
                {
                    "box": box,
                    "name": str(name),
                    "type": type_name(value),
                    "size": size,
                    "preview": text,
                }
            )
    return descriptions


def _size_and_preview(value: Any, deadline: float) -> tuple[str, str]:
    # No signal can interrupt a thread, but a trace function can end a `__repr__` that loops.
    def check_deadline(frame: FrameType, event: str, argument: object) -> Any:
        if time.monotonic() > deadline:
            raise _TooSlow
        return check_deadline

    previous_trace = sys.gettrace()
    sys.settrace(check_deadline)
    try:
        # The engine makes the last cut, after it has hidden any secret that lies across it.
        return size_of(value), preview(value, 2 * MAX_PREVIEW_CHARS)
    except _TooSlow:
        return "", "(too slow to show)"
    except BaseException as error:  # The value's own code can raise anything.
        return "", f"(cannot be shown: {type_name(error)})"
    finally:
        sys.settrace(previous_trace)
