"""Which chat the running code works for. Children interleave, so each asyncio task has its own."""

from contextvars import ContextVar
from typing import NamedTuple


class Identity(NamedTuple):
    key: str
    """The chat's key in its document."""
    chat: str
    """Its id in the archive."""
    parent: str = ""
    """For a child, the archive id of the chat that started it."""


RUNNING_CHAT: ContextVar[Identity | None] = ContextVar("running_chat", default=None)
"""Set at the start of each turn."""
