"""Which chat the running code works for. Children interleave, so each asyncio task has its own."""

import re
from contextvars import ContextVar
from typing import NamedTuple

_CHILD_KEY = re.compile(r"(.+)\.(task-[0-9a-f]+)")


class Identity(NamedTuple):
    key: str
    """The chat's key in its document."""
    chat: str
    """Its id in the archive."""
    parent: str = ""
    """For a child, the archive id of the chat that started it."""


RUNNING_CHAT: ContextVar[Identity | None] = ContextVar("running_chat", default=None)
"""Set at the start of each turn."""


def child_key(parent_key: str, child_id: str) -> str:
    return f"{parent_key}.{child_id}"


def split_child_key(key: str) -> tuple[str, str] | None:
    """Return the parent's key and the child's id, or None if the key is not a child's."""
    match = _CHILD_KEY.fullmatch(key)
    return (match[1], match[2]) if match else None
