"""The screens that search the workspace and ask the manual."""
