"""The agent's work on the archive: reading it, writing lenses over it, and answering from it."""
