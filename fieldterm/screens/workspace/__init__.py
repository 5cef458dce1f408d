"""A document's boxes: their tree, code and output."""
