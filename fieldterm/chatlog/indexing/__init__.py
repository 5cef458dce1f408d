"""Keeps the archive up to date with the source files, which are only ever read."""

from fieldterm.chatlog.indexing.events import Progress
from fieldterm.chatlog.indexing.run import IndexReport, Skip, catch_up, index

__all__ = ["IndexReport", "Progress", "Skip", "catch_up", "index"]
