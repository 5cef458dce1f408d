"""Carries mail between engines, and from a chat's inbox into the chat."""
