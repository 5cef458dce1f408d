"""Chats as files for other people and programs: one module a format, each given an `Excerpt`."""

FORMATS = ("md", "html", "json", "atif")
