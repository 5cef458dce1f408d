"""Summaries that stand in for part of a chat: compactions, detours and other branches."""
