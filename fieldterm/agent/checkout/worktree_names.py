"""Where the agent's worktrees lie. The prefix tells them from those that the person keeps there."""

import re
from pathlib import Path

from fieldterm.agent.repo.scope import Scope

FOLDER = ".worktrees"
PREFIX = "agent-"
NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,39}")


def worktree_names(scope: Scope) -> list[str]:
    paths = Path(scope.root, FOLDER).glob(f"{PREFIX}*")
    names = (path.name.removeprefix(PREFIX) for path in paths)
    return sorted(name for name in names if NAME.fullmatch(name))
