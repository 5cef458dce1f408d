"""Writing chats as files for other people and programs, with one module for each format."""

FORMATS = ("md", "html", "json", "atif")
