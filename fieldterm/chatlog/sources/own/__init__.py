"""fieldterm's own chats with its agent, which are `chats/*.jsonl` in a document."""

from fieldterm.chatlog.sources.own.reader import OwnReader

READER = OwnReader()
