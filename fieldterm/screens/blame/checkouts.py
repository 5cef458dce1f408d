"""Finds a project's git checkout on this machine, and runs git there without blocking the UI."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from fieldterm.chatlog.attribution.git import Repository
from fieldterm.errors import FieldtermError
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import prompt_until_accepted
from fieldterm.screens.services.container import Services

Result = TypeVar("Result")


def own_checkout(services: Services, project: str) -> Repository | None:
    """The checkout that the user chose for the project, or else its latest folder that is here.

    Git is never run in a folder that a teammate's chat names.
    """
    folders = [services.chosen_checkouts.get(project, "")]
    for chat in services.own_archive.chats():
        if chat.project == project and not chat.host:
            folders += [chat.root, chat.folder]
    for folder in dict.fromkeys(folders):
        if os.path.isabs(folder) and (repository := checkout_at(folder)):
            return repository
    return None


def checkout_at(folder: str) -> Repository | None:
    with suppress(FieldtermError, OSError):
        return Repository.open(folder)
    return None


async def find_or_ask(app: BaseApp, project: str) -> Repository | None:
    """The project's own checkout, or else the one that the app was opened in, or else ask."""
    return (
        await app.run_in_thread(own_checkout, app.services, project)
        or await app.run_in_thread(checkout_at, os.curdir)
        or await ask_for_checkout(app, project)
    )


async def ask_for_checkout(app: BaseApp, project: str) -> Repository | None:
    """Ask for a folder, which is remembered until the app quits. Returns None if cancelled."""

    async def open_folder(typed: str) -> Repository:
        repository = await app.run_in_thread(Repository.open, os.path.expanduser(typed))
        app.services.chosen_checkouts[project] = str(repository.root)
        return repository

    title = f"Where is {project or 'the repository'} checked out?"
    return await prompt_until_accepted(app, title, open_folder, "the folder of a git clone")


async def run_with_git(
    app: BaseApp, repository: Repository, work: Callable[[Repository], Result]
) -> Result:
    """Call `work` in a thread. Cancelling the worker that awaits this also ends git."""
    cancellable = Repository(repository.root, is_bare=repository.is_bare)
    try:
        return await app.run_in_thread(work, cancellable)
    except asyncio.CancelledError:
        cancellable.cancel()
        raise
