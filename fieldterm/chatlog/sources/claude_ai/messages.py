"""Putting a conversation's messages in order and giving each its parent."""

from collections import Counter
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
    """Sort messages and set their parents. Prompts and replies with one timestamp alternate."""
    messages: dict[str, Message] = {}
    sort_keys = {}
    ties: Counter[tuple[float, str]] = Counter()
    time = 0.0
    for number, source in enumerate(sources):
        time = parse_time(source.get("created_at")) or time
        message = Message(as_text(source.get("uuid")) or f"#{number}", source, time)
        if message.key not in messages:
            ties[time, message.sender] += 1
            turn = source.get("index")
            if not isinstance(turn, int):
                turn = ties[time, message.sender] if time else number
            sort_keys[message.key] = time, turn, message.sender != "human"
        messages[message.key] = message
    ordered = sorted(messages.values(), key=lambda message: sort_keys[message.key])
    _set_parents(ordered)
    return ordered


def _set_parents(ordered: list[Message]) -> None:
    stated_parents = {
        message.key: as_text(message.source.get("parent_message_uuid")) for message in ordered
    }
    parents_of_replies = [
        stated_parents[message.key] for message in ordered if message.sender == "assistant"
    ]
    # Where every reply names its parent, a prompt that names none is a first prompt.
    is_linked = bool(parents_of_replies) and all(parents_of_replies)
    previous = ""
    for message in ordered:
        if parent := stated_parents[message.key]:
            message.parent = parent if parent in stated_parents else ""
        elif not is_linked:
            message.parent = previous
        previous = message.key
