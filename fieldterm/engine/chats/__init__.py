"""The agent at home in a document: its chats, and its tools for boxes and their output."""
