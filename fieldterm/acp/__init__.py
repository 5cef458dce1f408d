"""The agent for editors, over the Agent Client Protocol. It is a client of the engine."""
