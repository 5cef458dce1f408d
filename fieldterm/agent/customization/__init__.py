"""How a person and a project shape a chat: context files, skills and tool switches."""
