"""Saying in a line or two where chats were looked for. There are too many places to list."""

import os

from fieldterm.chatlog.text import format_count

_MAX_NAMED = 7


def summarise_roots(roots: list[str]) -> str:
    """Name the paths that exist and then the shortest, up to a few, and count the rest."""
    named = sorted(roots, key=lambda root: (not os.path.exists(root), len(root)))[:_MAX_NAMED]
    text = ", ".join(named)
    if others := len(roots) - len(named):
        text += f" and {format_count(others, 'other place')}"
    return text
