"""The tokens and cost of a step, or of a whole run."""

from typing import Any

from fieldterm.chatlog.model import Usage
from fieldterm.chatlog.sources.shared.coerce import as_amount, as_count, as_dict

_CACHE_WRITES = ("cache_creation_input_tokens", "cache_write_tokens")


def usage_of(metrics: dict[str, Any], key: str, prefix: str = "") -> Usage | None:
    """Read metrics, where `prompt_tokens` includes cached ones. Totals have the prefix `total_`."""
    prompt, cached, output = (
        as_count(metrics.get(f"{prefix}{name}_tokens"))
        for name in ("prompt", "cached", "completion")
    )
    cost = as_amount(metrics.get(f"{prefix}cost_usd"))
    if not (prompt or cached or output or cost):
        return None
    uncached = max(0, prompt - cached)
    extra = as_dict(metrics.get("extra"))
    cache_writes = min(uncached, max(as_count(extra.get(name)) for name in _CACHE_WRITES))
    return Usage(key, uncached - cache_writes, output, cached, cache_writes, cost)
