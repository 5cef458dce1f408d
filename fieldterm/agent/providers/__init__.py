"""Chooses a model, builds and sends its requests, and records what they cost."""
