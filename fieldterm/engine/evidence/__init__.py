"""A task's checks, the record of what the agent did that they judge, and their results."""
