"""Talking with the agent by voice. Only `panel` draws anything."""
