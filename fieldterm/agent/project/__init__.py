"""What a checkout tells the agent: context files, skills and settings. None of it is trusted."""
