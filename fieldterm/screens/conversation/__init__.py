"""Talking with the agent by voice. Only `controller` and `status_line` know about the screen."""
