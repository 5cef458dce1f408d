"""The archive as a whole: its list and search, questions put to it, and its statistics."""
