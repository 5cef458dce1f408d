"""fieldterm's own chats with its agent: `chats/*.jsonl` in a document."""

from fieldterm.chatlog.sources.own.reader import OwnReader

READER = OwnReader()
