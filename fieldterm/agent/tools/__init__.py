"""What a tool is, how a call reaches it, and the tools that every chat has."""
