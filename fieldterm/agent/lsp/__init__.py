"""The agent as a client of language servers. Only `client.py` imports pygls, which is slow."""
