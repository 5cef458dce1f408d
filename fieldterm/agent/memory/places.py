"""Where the memory of a chat is kept. This is all that a chat without any facts has to load."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from fieldterm.agent.project.checkout_files import git_root
from fieldterm.agent.repo.scope import Scope
from fieldterm.folders import data_folder

PROJECT_FOLDER = ".fieldterm/memory"
SetName = Literal["project", "user"]


class Places(NamedTuple):
    document: Path
    checkout: Path | None
    """The top of the chat's checkout, if it has one."""

    def has_memory(self) -> bool:
        in_checkout = self.checkout and os.path.lexists(self.checkout / PROJECT_FOLDER)
        return bool(in_checkout) or user_folder().exists()


def places_of(document: Path, scope: Scope | None) -> Places:
    return Places(document, git_root(Path(scope.root)) if scope else None)


def user_folder() -> Path:
    return data_folder() / "memory"
