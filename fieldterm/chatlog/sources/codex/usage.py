"""Counting each response's tokens once, though Codex reports them up to three times."""

from typing import Any

from msgspec import Struct

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import Usage
from fieldterm.chatlog.sources.codex.records import Record
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_text

_NAMES = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")


class Spending(Struct):
    total: list[int] = []
    """The running total in the latest `token_count`."""
    unrecorded: list[int] = []
    """The amounts last counted from an event, in case their record comes second."""
    turn_has_records: bool = False
    responses: set[str] = set()
    counted: dict[str, int] = {}
    """By turn."""

    def start_turn(self) -> None:
        self.unrecorded, self.turn_has_records = [], False

    def of_event(self, event: Record, turn: str) -> Usage | None:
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
        self.unrecorded = last
        return self._usage(last, turn)

    def of_record(self, record: Record, turn: str) -> Usage | None:
        if response := as_text(record.response_id):
            if short_id(response) in self.responses:
                return None
            self.responses.add(short_id(response))
        amounts, counted = _amounts(record.usage), self.unrecorded
        self.unrecorded, self.turn_has_records = [], True
        return None if amounts == counted else self._usage(amounts, turn)

    def _usage(self, amounts: list[int], turn: str) -> Usage | None:
        if not any(amounts):
            return None
        number = self.counted[turn] = self.counted.get(turn, 0) + 1
        whole_input, read, written, output = amounts
        read = min(read, whole_input)
        written = min(written, whole_input - read)
        # A fork's copy has new timestamps, but the same turn, order and amounts.
        key = short_id(f"{turn}:{number}:{whole_input}:{output}")
        return Usage(key, whole_input - read - written, output, read, written)


def _amounts(given: Any) -> list[int]:
    return [as_count(given.get(name)) for name in _NAMES] if isinstance(given, dict) else []
