"""Records the tokens, cost, time and outcome of each request to a model, but none of its text."""

from collections import defaultdict
from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.chatlog.cost import NO_PRICE
from fieldterm.chatlog.text import format_count
from fieldterm.files import append_line

VERSION = 2
FILE = "ledger.jsonl"


class UsageRecord(Struct):
    time: float
    chat: str
    model: str
    outcome: str
    """This is `ok`, `stopped`, or the kind of failure."""
    seconds: float
    input: int = 0
    """Input tokens, not counting those read from the cache or written to it."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float | None = None
    """The cost in US dollars, or None if litellm has no price for the model."""
    version: int = VERSION


def append(document: Path, record: UsageRecord) -> None:
    append_line(document / FILE, msgspec.json.encode(record))


def summary(document: Path) -> str:
    """Return each model's totals, for /usage."""
    path = document / FILE
    lines = path.read_bytes().splitlines() if path.exists() else []
    by_model: defaultdict[str, list[UsageRecord]] = defaultdict(list)
    for line in lines:
        try:
            record = msgspec.json.decode(line, type=UsageRecord)
        except (ValueError, msgspec.DecodeError):  # A crash cut this line off.
            continue
        if record.version == 1 and not record.cost:  # It wrote 0 for an unknown price.
            record.cost = None
        by_model[record.model].append(record)
    if not by_model:
        return "No model has been asked anything in this document."
    return "\n".join(_format_totals(model, records) for model, records in by_model.items())


def _format_totals(model: str, records: list[UsageRecord]) -> str:
    failed = len([record for record in records if record.outcome not in ("ok", "stopped")])
    seconds = sum(record.seconds for record in records)
    costs = [record.cost for record in records if record.cost is not None]
    tokens_in = sum(record.input + record.cache_write for record in records)
    tokens_cached = sum(record.cache_read for record in records)
    tokens_out = sum(record.output for record in records)
    price = f"${sum(costs):.4f}" if costs else f"cost {NO_PRICE}"
    return (
        f"{model}: {format_count(len(records), 'request')} ({failed} failed), {seconds:.0f} s,"
        f" {price}\n  tokens: {tokens_in:,} in, {tokens_cached:,} cached, {tokens_out:,} out"
    )
