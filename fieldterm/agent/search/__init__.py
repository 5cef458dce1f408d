"""Search over boxes, guides, fieldterm's own source, the manual and the shipped kits."""
