"""A stored tool block, taken apart."""

from typing import Any, NamedTuple

from fieldterm.chatlog.model import Tool
from fieldterm.chatlog.sources.work.details import Details


class StoredCall(NamedTuple):
    tool: Tool
    arguments: dict[str, Any]
    result: str
    pending: bool
    """True if the log has no result for the call."""
    details: Details


def text_under(arguments: dict[str, Any], *keys: str) -> str | None:
    """Return the first of these arguments that is text. Programs name one argument differently."""
    for key in keys:
        if isinstance(value := arguments.get(key), str):
            return value
    return None
