"""The reader, which shows one chat, and its timeline."""
