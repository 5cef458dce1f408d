"""Kits: folders of boxes, guides and assets that a document can start from. See docs/kits.md."""
