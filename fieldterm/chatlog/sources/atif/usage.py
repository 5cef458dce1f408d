"""A step's tokens."""

from typing import Any

from fieldterm.chatlog.model import Usage
from fieldterm.chatlog.sources.shared.coerce import as_amount, as_count, as_dict

_CACHE_WRITES = ("cache_creation_input_tokens", "cache_write_tokens")


def usage_of(metrics: dict[str, Any], key: str, prefix: str = "") -> Usage | None:
    """`prompt_tokens` includes the cached ones. A run's totals have the prefix `total_`."""
    prompt, cached, output = (
        as_count(metrics.get(f"{prefix}{name}_tokens"))
        for name in ("prompt", "cached", "completion")
    )
    cost = as_amount(metrics.get(f"{prefix}cost_usd"))
    if not (prompt or cached or output or cost):
        return None
    fresh = max(0, prompt - cached)
    extra = as_dict(metrics.get("extra"))
    written = min(fresh, max(as_count(extra.get(name)) for name in _CACHE_WRITES))
    return Usage(key, fresh - written, output, cached, written, cost)
