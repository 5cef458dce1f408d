"""Reads a checkout's own files and settings, none of which is trusted without consent."""
