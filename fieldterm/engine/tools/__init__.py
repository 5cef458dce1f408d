"""The tools that the engine gives the agent: for boxes, their runs, builds and rules."""
