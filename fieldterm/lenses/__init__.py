"""Lenses: short chats whose every block cites a stretch of the chat below."""
