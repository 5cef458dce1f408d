"""Ranks whole chats for a question in any words, and picks the moments to show for each."""

from fieldterm.chatlog.search.chats.finder import search_chats
from fieldterm.chatlog.search.chats.results import ChatResult, Moment

__all__ = ["ChatResult", "Moment", "search_chats"]
