"""Recording what the agent did in a turn, for a task's checks."""
