"""Putting a conversation's messages in order and giving each its parent."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fieldterm.chatlog.sources.shared.coerce import as_text, parse_time


@dataclass(slots=True)
class Message:
    key: str
    source: dict[str, Any]
    time: float
    parent: str = ""

    @property
    def sender(self) -> str:
        return as_text(self.source.get("sender")).strip().lower()


def in_time_order(sources: list[dict[str, Any]]) -> list[Message]:
    """With their parents set. Prompts and replies that share one timestamp take turns."""
    messages: dict[str, Message] = {}
    ranks = {}
    ties: Counter[tuple[float, str]] = Counter()
    time = 0.0
    for number, source in enumerate(sources):
        time = parse_time(source.get("created_at")) or time
        message = Message(as_text(source.get("uuid")) or f"#{number}", source, time)
        if message.key not in messages:
            ties[time, message.sender] += 1
            turn = ties[time, message.sender] if time else number
            index = source.get("index")
            turn = index if isinstance(index, int) else turn
            ranks[message.key] = time, turn, message.sender != "human"
        messages[message.key] = message
    ordered = sorted(messages.values(), key=lambda message: ranks[message.key])
    _set_parents(ordered)
    return ordered


def _set_parents(ordered: list[Message]) -> None:
    stated = {m.key: as_text(m.source.get("parent_message_uuid")) for m in ordered}
    replies = [stated[message.key] for message in ordered if message.sender == "assistant"]
    # Where every reply names its parent, a prompt that names none is a first prompt.
    is_linked = bool(replies) and all(replies)
    previous = ""
    for message in ordered:
        if parent := stated[message.key]:
            message.parent = parent if parent in stated else ""
        elif not is_linked:
            message.parent = previous
        previous = message.key


def parents_first(ordered: list[Message]) -> Iterator[Message]:
    """Otherwise in the given order. A cycle is cut where it is entered."""
    waiting = {message.key: message for message in ordered}
    for message in ordered:
        line, key = [], message.key
        while key in waiting:
            line.append(waiting.pop(key))
            key = line[-1].parent
        yield from reversed(line)
