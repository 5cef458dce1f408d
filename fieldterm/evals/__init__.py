"""Tasks for the agent, judged by checks on the document and the calls. See docs/tasks.md."""
