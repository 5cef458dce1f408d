"""A chat's card: what it was for, what it changed, and how it was left."""

from fieldterm.chatlog.card.model import Card, ChangedFile, Correction, MadeCommit, OpenItem

__all__ = ["Card", "ChangedFile", "Correction", "MadeCommit", "OpenItem"]
