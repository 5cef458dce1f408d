"""Choosing a model, asking it, and counting what that cost."""
