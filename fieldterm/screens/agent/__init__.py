"""The screens that use a model: the chat with the agent, model set-up, and jobs in the engine."""
