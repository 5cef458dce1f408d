"""Model files that the engine fetches or builds for box code."""
