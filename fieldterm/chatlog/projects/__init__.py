"""Projects: one repository, with all its clones, worktrees and sub-folders."""
