"""A document: its boxes, its files, and the edits to them."""
