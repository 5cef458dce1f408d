"""Review notes on boxes, pictures and builds, which a person and the agent share."""
