"""Keeping the archive in step with the sources, which are only ever read."""

from fieldterm.chatlog.indexing.run import IndexReport, Progress, Skip, catch_up, index

__all__ = ["IndexReport", "Progress", "Skip", "catch_up", "index"]
