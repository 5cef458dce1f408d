"""Macros: named lists of edits and runs, which can be played forwards or backwards."""
