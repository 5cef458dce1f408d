"""Viewing lenses, and the ways to write them."""
