"""Other agents, reached over the A2A protocol, as sub-agents and for mail. See docs/a2a.md.

Only `connection.py` imports the SDK, and it is imported after `sdk.load()`.
"""
