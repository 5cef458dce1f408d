"""Where each program keeps its chats. Apart from the readers, which are slow to import."""

import os
from pathlib import Path


def usual_places() -> list[Path]:
    """Whether or not they exist on this machine."""
    if folder := os.environ.get("CLAUDE_CONFIG_DIR"):
        return [Path(folder).expanduser() / "projects"]
    return [Path.home() / ".claude/projects", Path.home() / ".config/claude/projects"]
