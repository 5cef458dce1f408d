"""Dictation: the microphone, the transcriber's process, and the relay for SSH."""
