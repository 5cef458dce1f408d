"""The agent as a client of MCP servers. Only `client.py` imports the SDK, which is slow to load."""
