"""Counting each response's tokens once, though Codex reports them up to three times."""

from typing import Any

from msgspec import Struct

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import Usage
from fieldterm.chatlog.sources.codex.records import Record
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_text

_AMOUNT_KEYS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")


class TokenCounter(Struct):
    """Turns `token_count` events and usage records into one `Usage` for each response."""

    total: list[int] = []
    """The running total in the latest `token_count`."""
    last_event_amounts: list[int] = []
    """The amounts last counted from an event, so that a record of them is not counted again."""
    turn_has_records: bool = False
    response_ids: set[str] = set()
    responses_by_turn: dict[str, int] = {}
    """How many responses have been counted in each turn."""

    def start_turn(self) -> None:
        self.last_event_amounts = []
        self.turn_has_records = False

    def usage_from_event(self, event: Record, turn: str) -> Usage | None:
        info = as_dict(event.info)
        total = _amounts(info.get("total_token_usage"))
        last = _amounts(info.get("last_token_usage"))
        if total:
            if total == self.total:
                return None
            if "last_token_usage" not in info:
                before = self.total or [0] * len(total)
                last = [max(0, now - then) for now, then in zip(total, before, strict=True)]
            self.total = total
        if self.turn_has_records:
            return None
        self.last_event_amounts = last
        return self._usage(last, turn)

    def usage_from_record(self, record: Record, turn: str) -> Usage | None:
        if response := as_text(record.response_id):
            if short_id(response) in self.response_ids:
                return None
            self.response_ids.add(short_id(response))
        amounts = _amounts(record.usage)
        was_counted = amounts == self.last_event_amounts
        self.last_event_amounts = []
        self.turn_has_records = True
        return None if was_counted else self._usage(amounts, turn)

    def _usage(self, amounts: list[int], turn: str) -> Usage | None:
        if not any(amounts):
            return None
        number = self.responses_by_turn[turn] = self.responses_by_turn.get(turn, 0) + 1
        total_input, cache_read, cache_write, output = amounts
        cache_read = min(cache_read, total_input)
        cache_write = min(cache_write, total_input - cache_read)
        # A fork's copy has new timestamps, but the same turn, order and amounts.
        key = short_id(f"{turn}:{number}:{total_input}:{output}")
        return Usage(key, total_input - cache_read - cache_write, output, cache_read, cache_write)


def _amounts(usage: Any) -> list[int]:
    return [as_count(usage.get(name)) for name in _AMOUNT_KEYS] if isinstance(usage, dict) else []
