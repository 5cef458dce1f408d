"""Import and export of boxes, as Jupyter notebooks and as scripts."""
