"""Lenses: short chats that summarise a longer one, in which every block cites its sources."""
