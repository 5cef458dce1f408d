"""The screens of projects: their list, one project, and the history of one of its files."""
