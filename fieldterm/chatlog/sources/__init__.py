"""The readers of chat formats, one for each program. Other packages can add their own."""

from fieldterm.chatlog.sources.registry import (
    looks_like_chat_file,
    plugin_readers,
    reader_for,
    readers,
    readers_for,
)
from fieldterm.chatlog.sources.shared.head import read_head

__all__ = [
    "looks_like_chat_file",
    "plugin_readers",
    "read_head",
    "reader_for",
    "readers",
    "readers_for",
]
