"""The secrets of a chat: asking for them, and keeping them out of its log and requests."""
