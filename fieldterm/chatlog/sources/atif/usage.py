"""A step's tokens."""

from typing import Any

from fieldterm.chatlog.model import Usage
from fieldterm.chatlog.sources.shared.loose import as_count, as_map

_CACHE_WRITES = ("cache_creation_input_tokens", "cache_write_tokens")


def usage_of(metrics: dict[str, Any], key: str, prefix: str = "") -> Usage | None:
    """`prompt_tokens` includes the cached ones. A run's totals have the prefix `total_`."""
    prompt, cached, output = (
        as_count(_number(metrics.get(f"{prefix}{name}_tokens")))
        for name in ("prompt", "cached", "completion")
    )
    cost = _number(metrics.get(f"{prefix}cost_usd"))
    if not (prompt or cached or output or cost):
        return None
    fresh = max(0, prompt - cached)
    extra = as_map(metrics.get("extra"))
    written = min(fresh, max(as_count(extra.get(name)) for name in _CACHE_WRITES))
    return Usage(key, fresh - written, output, cached, written, cost)


def _number(value: object) -> float:
    """The format's validator lets a number be written as a string."""
    try:
        number = float(value) if isinstance(value, int | float | str) else 0.0
    except (ValueError, OverflowError):
        return 0.0
    return number if 0 < number < 1e15 else 0.0
