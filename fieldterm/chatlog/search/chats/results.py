"""What a search for chats returns."""

from collections.abc import Sequence

from msgspec import Struct

from fieldterm.chatlog.search.hits import Hit
from fieldterm.chatlog.search.matcher import Span


class Moment(Hit):
    """A block that shows why its chat was found.

    If a sub-agent said it, `chat` and `address` are the sub-agent's, and `call` is set.
    """

    marks: Sequence[Span] = ()
    """Where the matched words are in the snippet."""
    text: str = ""
    """The whole text of the block. Unlike the snippet, it is not safe to print."""
    call: str = ""
    """The address, in the result's chat, of the call that started the sub-agent."""


class ChatResult(Struct):
    """A chat that was found, with its best moments, best first. It has at least one."""

    chat: str
    name: str
    title: str
    updated: float
    score: float
    """Higher is better. Scores can be compared only within one search."""
    hits: list[Moment]

    @property
    def person(self) -> str:
        """Who pushed the chat, in a team's archive."""
        return self.hits[0].person
