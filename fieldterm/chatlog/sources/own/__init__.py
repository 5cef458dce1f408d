"""fieldterm's own chats with its agent: `chats/*.jsonl` in a document."""
