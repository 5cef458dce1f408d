"""A chat's messages, on their way from the log into a request."""

from collections.abc import Sequence
from dataclasses import dataclass

from fieldterm.agent.providers.responses import Message
from fieldterm.chatlog.sources.own.tree import LogEntry


@dataclass(frozen=True, slots=True)
class HistoryMessage:
    message: Message
    reply: LogEntry | None = None
    """The response that the message repeats, if its reasoning may be sent with it."""
    pictures: Sequence[str] = ()
    """The blobs of the pictures that came with it. They are not in `message` yet."""
    is_foreign: bool = False
    """It quotes another chat, whose labels do not name this chat's pictures."""


Turns = list[list[HistoryMessage]]


def user_message(content: str | list[Message], pictures: Sequence[str] = ()) -> HistoryMessage:
    return HistoryMessage({"role": "user", "content": content}, pictures=pictures)
