"""The tokens, cost, time and outcome of each request to a model, with none of its text."""

from collections import defaultdict
from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.chatlog.text import format_count
from fieldterm.files import append_line

VERSION = 1
FILE = "ledger.jsonl"


class UsageRecord(Struct):
    time: float
    chat: str
    model: str
    outcome: str
    """`ok`, `stopped`, or the kind of failure."""
    seconds: float
    input: int = 0
    """Apart from the cached tokens."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float = 0.0
    """In US dollars; 0 if litellm has no price for the model."""
    version: int = VERSION


def record(document: Path, charge: UsageRecord) -> None:
    append_line(document / FILE, msgspec.json.encode(charge))


def summary(document: Path) -> str:
    by_model: defaultdict[str, list[UsageRecord]] = defaultdict(list)
    path = document / FILE
    for line in path.read_bytes().splitlines() if path.exists() else ():
        try:
            charge = msgspec.json.decode(line, type=UsageRecord)
        except (ValueError, msgspec.DecodeError):  # Cut off by a crash.
            continue
        by_model[charge.model].append(charge)
    lines = [_totals(model, charges) for model, charges in by_model.items()]
    return "\n".join(lines) or "No model has been asked anything in this document."


def _totals(model: str, charges: list[UsageRecord]) -> str:
    def total(field: str) -> float:
        return sum(getattr(charge, field) for charge in charges)

    failed = sum(charge.outcome not in ("ok", "stopped") for charge in charges)
    cost = f"${total('cost'):.4f}" if total("cost") else "no price known"
    return (
        f"{model}: {format_count(len(charges), 'request')} ({failed} failed), {total('seconds'):.0f} s,"
        f" {cost}\n  tokens: {total('input') + total('cache_write'):,} in,"
        f" {total('cache_read'):,} cached, {total('output'):,} out"
    )
