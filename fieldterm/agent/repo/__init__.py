"""The agent's tools for the files of a repository."""
