"""Confining commands and box code to what a profile allows."""
