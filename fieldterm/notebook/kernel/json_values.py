"""The JSON values that pass between box code and the engine."""

from __future__ import annotations

import dataclasses
import enum
import json
from typing import Any


class Record(dict[str, Any]):
    """A dict whose keys can also be read as attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"no '{name}' here; there is {', '.join(self)}") from None

    def __dir__(self) -> list[str]:
        return list(self)


def to_json(value: Any, *, strict: bool) -> str:
    """Encode a value. What JSON cannot hold is an error if `strict`, and else becomes text."""
    if strict:
        _require_string_keys(value)
        return json.dumps(value, allow_nan=False, ensure_ascii=False)
    try:
        return json.dumps(value, default=_to_builtin, allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        return json.dumps(repr(value), ensure_ascii=False)


def to_json_value(value: Any, *, strict: bool) -> Any:
    """Return the value as it would be after encoding and decoding."""
    return json.loads(to_json(value, strict=strict))


def _require_string_keys(value: Any) -> None:
    """`json.dumps` would silently turn other keys into strings."""
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise TypeError("the keys of a saved dict must be strings")
        for item in value.values():
            _require_string_keys(item)
    elif isinstance(value, (list, tuple)):
        for item in value:
            _require_string_keys(item)


def _to_builtin(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, (set, frozenset)):
        return list(value)
    if isinstance(value, enum.Enum):
        return value.value
    if hasattr(value, "tolist"):  # A numpy array or number.
        return value.tolist()
    return str(value)
