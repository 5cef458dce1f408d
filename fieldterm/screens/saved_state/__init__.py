"""Keeps the open screens and unsent text, so that they come back when the app starts again."""
