"""Dictation: recording the microphone, transcribing it, and relaying the text over SSH."""
