"""Estimates the size of a request, shares out the window, and chooses where to cut a history."""

from collections.abc import Sequence
from typing import NamedTuple

from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogEntry

CHARS_PER_TOKEN = 4
_PICTURE_CHARS = 4_800
_MESSAGE_CHARS = 80
"""What the wire format adds to each message, call and result."""
_RESERVED_TOKENS = 16_384
_RECENT_TOKENS = 20_000
_SUMMARY_TOKENS = 4_000
_MIN_SUMMARY_CHARS = 1_200
_MIN_RESULT_CHARS = 300
_MAX_UNDERESTIMATE = 4.0


class Budget(NamedTuple):
    """How the window is shared out, in characters."""

    history: int
    """A longer history is compacted."""
    recent: int
    """This much of its end stays as it is."""
    summary: int


def budget_for(window: int, fixed_chars: int, chars_per_token: float = CHARS_PER_TOKEN) -> Budget:
    """`fixed_chars` is the size of the instructions and tools. A small window gets shares."""
    usable_tokens = window - min(_RESERVED_TOKENS, window // 4)
    history = max(0, int(usable_tokens * chars_per_token) - fixed_chars)
    recent = min(int(_RECENT_TOKENS * chars_per_token), history // 3)
    summary = min(_SUMMARY_TOKENS * CHARS_PER_TOKEN, history // 4)
    return Budget(history, recent, max(summary, _MIN_SUMMARY_CHARS))


def entry_chars(entry: LogEntry) -> int:
    step = entry.step
    if isinstance(step, r.Note) or (entry.replied and entry.replied.discarded):
        return 0
    if isinstance(step, r.Summary):
        return _MESSAGE_CHARS + len(step.text)
    if not isinstance(step, r.Reply):
        blocks = entry.node.blocks
        return _MESSAGE_CHARS + sum(b.size + _PICTURE_CHARS * len(b.images) for b in blocks)
    # Thinking counts only if the provider wants it back.
    kinds = ("reply", "thinking") if entry.replied and entry.replied.extra else ("reply",)
    chars = _MESSAGE_CHARS + sum(block.size for block in entry.node.blocks if block.kind in kinds)
    for call in entry.replied.calls if entry.replied else ():
        chars += _MESSAGE_CHARS + len(call.tool) + len(call.arguments)
    for result in entry.results.values():
        chars += _MESSAGE_CHARS + len(result.text) + _PICTURE_CHARS * len(result.images)
    return chars


def total_chars(entries: Sequence[LogEntry]) -> int:
    return sum(map(entry_chars, entries))


def measured_chars_per_token(reply: LogEntry, request_chars: int) -> float:
    """Return the density that a reply's usage shows. Code, JSON and many languages are below 4."""
    usage = reply.node.usage
    tokens = usage.input + usage.cache_read + usage.cache_write if usage else 0
    if not tokens:
        return CHARS_PER_TOKEN
    return min(CHARS_PER_TOKEN, max(request_chars / tokens, CHARS_PER_TOKEN / _MAX_UNDERESTIMATE))


def cut_index(sent: Sequence[LogEntry], recent_chars: int) -> int:
    """Return the index of the first entry that stays. The newest message always does.

    A reply and its results are one entry, so no cut parts a call from its result.
    """
    cut = len(sent)
    chars = 0
    for index in reversed(range(len(sent))):
        size = entry_chars(sent[index])
        if chars and chars + size > recent_chars:
            break
        chars += size
        cut = index
    return cut


def result_limit(sent: Sequence[LogEntry], history_chars: int) -> int:
    """Return the length to which results must be cut for the history to fit, or 0 if it does."""
    excess = total_chars(sent) - history_chars
    if excess <= 0:
        return 0
    lengths = [len(result.text) for entry in sent for result in entry.results.values()]
    limit = max(lengths, default=0)
    while limit > _MIN_RESULT_CHARS and sum(max(0, n - limit) for n in lengths) < excess:
        limit = max(_MIN_RESULT_CHARS, limit * 9 // 10)
    return limit if limit < max(lengths, default=0) else 0
