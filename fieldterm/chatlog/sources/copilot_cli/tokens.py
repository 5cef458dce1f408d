"""Counting tokens. A reply gives only its output, and a shutdown gives running totals."""

from collections.abc import Iterator

from msgspec import Struct

from fieldterm.chatlog.model import Usage
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict

_AMOUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")


class Tokens(Struct):
    totals: dict[str, list[int]] = {}
    """Each model's amounts at the last shutdown."""
    reply_output: dict[str, int] = {}
    """Each model's output that replies have counted since then."""

    def of_reply(self, key: str, model: str, output: int) -> Usage | None:
        self.reply_output[model] = self.reply_output.get(model, 0) + output
        return Usage(key, output=output) if output else None

    def of_shutdown(self, key: str, metrics: object) -> Iterator[tuple[str, Usage]]:
        """Yield each model with those of its tokens that nothing has counted yet."""
        totals = {}
        for model, metric in as_dict(metrics).items():
            usage = as_dict(as_dict(metric).get("usage"))
            totals[model] = [as_count(usage.get(name)) for name in _AMOUNTS]
        if not totals:
            return
        earlier = {} if self._has_restarted(totals) else self.totals
        # Replies in older logs may not name their model.
        unattributed = sum(n for model, n in self.reply_output.items() if model not in totals)
        for model, amounts in totals.items():
            before = earlier.get(model, [0] * len(_AMOUNTS))
            whole_input, output, read, written = (
                now - then for now, then in zip(amounts, before, strict=True)
            )
            output = max(0, output - self.reply_output.get(model, 0))
            counted = min(output, unattributed)
            unattributed -= counted
            if whole_input or output > counted:
                uncached = max(0, whole_input - read - written)
                yield model, Usage(f"{key}:{model}", uncached, output - counted, read, written)
        self.totals, self.reply_output = totals, {}

    def _has_restarted(self, totals: dict[str, list[int]]) -> bool:
        """Some versions count from zero again at each resume, which shows as a fall."""
        for model, before in self.totals.items():
            if model not in totals:
                return True
            if any(now < then for now, then in zip(totals[model], before, strict=True)):
                return True
        return False
