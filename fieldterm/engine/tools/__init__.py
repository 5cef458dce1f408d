"""The tools that the engine gives the agent: boxes, runs, builds and rules."""
