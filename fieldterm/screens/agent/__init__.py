"""Talking to a model: the live chat, its set-up, and jobs that are waited for."""
