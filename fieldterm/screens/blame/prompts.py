"""The palette's ways into `blame` and `why`, which begin by asking for a path or a commit."""

import os
import re

from fieldterm.chatlog.attribution.git import Repository
from fieldterm.errors import NotFoundError
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.blame.checkouts import find_or_ask
from fieldterm.screens.blame.screen import BlameScreen
from fieldterm.screens.blame.why_screen import WhyScreen
from fieldterm.screens.dialogs import prompt_until_accepted

_PATH_AND_LINE = re.compile(r"(?P<path>.+?)(?::(?P<line>[0-9]{1,9}))?", re.DOTALL)


async def ask_and_blame(app: BaseApp, project: str) -> None:
    async def open_path(typed: str) -> None:
        parts = _PATH_AND_LINE.fullmatch(typed)
        assert parts  # It matches any text that is not empty.
        path = os.path.expanduser(parts["path"])
        repository: Repository | None
        if os.path.isabs(path):
            repository = await app.run_in_thread(Repository.open, os.path.dirname(path))
        else:
            repository = await find_or_ask(app, project)
        if repository:
            path = await app.run_in_thread(_existing_path, repository, path)
            await app.push_screen(BlameScreen(project, repository, path, int(parts["line"] or 1)))

    placeholder = "a path in the repository, or PATH:LINE"
    await prompt_until_accepted(app, "Blame a file", open_path, placeholder)


async def ask_and_explain_commit(app: BaseApp, project: str) -> None:
    async def open_commit(typed: str) -> None:
        if repository := await find_or_ask(app, project):
            commit = await app.run_in_thread(repository.commit, typed)
            await app.push_screen(WhyScreen(project, repository, commit.hash))

    placeholder = "a hash, a branch, a tag, or HEAD~2"
    await prompt_until_accepted(app, "Why was this commit made?", open_commit, placeholder)


def _existing_path(repository: Repository, typed: str) -> str:
    """The path within the repository of one typed from its top folder, or from the app's."""
    if repository.is_bare or os.path.isfile(repository.root / typed):
        return repository.relative_path(typed)
    if os.path.isfile(typed):
        return repository.relative_path(os.path.abspath(typed))
    raise NotFoundError(f"There is no file {typed} in {repository.root}.")
