"""Sub-agents: the chats that a chat starts with `task`. docs/sub-agents.md describes them."""
