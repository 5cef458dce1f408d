"""A document: its boxes, the files that store them, and the history of their edits."""
