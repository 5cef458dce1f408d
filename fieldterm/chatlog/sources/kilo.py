"""Kilo Code's tasks, which are in Cline's format."""

from fieldterm.chatlog.sources.cline import TaskReader

READER = TaskReader("kilo")
