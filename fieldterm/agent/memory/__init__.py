"""Lasting facts, kept as Markdown files. Each cites the block that it came from."""
