"""Makes and removes the agent's git worktrees, which are detached and lie in `.worktrees/`."""

import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from fieldterm.agent.checkout.worktree_names import FOLDER, NAME, PREFIX, worktree_names
from fieldterm.agent.repo.access import check_path, open_folder, read_small_file
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.shell.invocation import inherited_environment, prepare_command
from fieldterm.agent.shell.output import Tail
from fieldterm.agent.tools.definition import ToolCancelledError, ToolResult
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.errors import FieldtermError

_IGNORE_FILE = ".gitignore"
_IGNORED = f"/{_IGNORE_FILE}\n/{PREFIX}*\n".encode()
_GIT = ("git", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")
_TIMEOUT_SECONDS = 600


class UnsavedWorkError(FieldtermError):
    def __init__(self, path: str, work: str) -> None:
        super().__init__(f"{path} has {work}. Keep that work first, or pass discard=true.")
        self.work = work


async def add_worktree(scope: Scope, name: str, revision: str) -> tuple[str, str]:
    """Return the new worktree's path from the root, and its commit."""
    path = _checked_path(scope, name)
    if not os.path.exists(os.path.join(scope.root, ".git")):
        raise FieldtermError("The open folder is not the top of a git checkout.")
    if os.path.lexists(os.path.join(scope.root, path)):
        raise FieldtermError(f"{path} exists already. Use it, or choose another name.")
    commit = await _git(
        scope, "rev-parse", "--revs-only", "--end-of-options", f"{revision}^{{commit}}"
    )
    commit = commit.removeprefix("--end-of-options").strip()
    if not re.fullmatch(r"[0-9a-f]+", commit):
        raise FieldtermError(f"There is no commit '{one_line(revision, 80)}'.")
    _make_folder(scope)
    try:
        await _git(scope, "worktree", "add", "--detach", path, commit)
    finally:
        _remove_folder_if_unused(scope)
    return path, commit


async def remove_worktree(scope: Scope, name: str, discard: bool) -> str:
    """Return the commit that it was at. Without `discard`, refuse if any work would be lost."""
    path = _checked_path(scope, name)
    names = worktree_names(scope)
    if name not in names:
        raise FieldtermError(f"There is no worktree {name}. Yours: {', '.join(names) or 'none'}.")
    with open_folder(scope, path) as folder:  # This refuses a link.
        if ".git" not in os.listdir(folder):
            raise FieldtermError(f"{path} is not a git worktree.")
    commit = await _git(scope, "-C", path, "rev-parse", "HEAD")
    if not discard and (unsaved := await _unsaved_work(scope, path)):
        raise UnsavedWorkError(path, unsaved)
    # The sandbox protects git's record of a worktree. With --force, git runs no other program.
    await _git(replace(scope, sandbox="off"), "worktree", "remove", "--force", path)
    _remove_folder_if_unused(scope)
    return commit


def _checked_path(scope: Scope, name: str) -> str:
    if not NAME.fullmatch(name):
        raise FieldtermError("A worktree's name is up to 40 small letters, digits and hyphens.")
    return check_path(scope, f"{FOLDER}/{PREFIX}{name}", writing=True)


async def _unsaved_work(scope: Scope, path: str) -> str:
    if await _git(scope, "-C", path, "status", "--porcelain", "--untracked-files=normal"):
        return "changes that are not committed"
    kept = ("--branches", "--tags", "--remotes", "main-worktree/HEAD")
    commits = int(await _git(scope, "-C", path, "rev-list", "--count", "HEAD", "--not", *kept))
    return f"{format_count(commits, 'commit')} on no branch" if commits else ""


def _make_folder(scope: Scope) -> None:
    """The folder ignores our worktrees by itself, so no file of the person's is edited."""
    with open_folder(scope, FOLDER, create=True) as folder, suppress(FileExistsError):
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(_IGNORE_FILE, flags, 0o644, dir_fd=folder), "wb") as file:
            file.write(_IGNORED)


def _remove_folder_if_unused(scope: Scope) -> None:
    with open_folder(scope, FOLDER) as folder:
        is_ours = read_small_file(folder, _IGNORE_FILE, len(_IGNORED)) == _IGNORED
        if is_ours and os.listdir(folder) == [_IGNORE_FILE]:
            os.unlink(_IGNORE_FILE, dir_fd=folder)
            Path(scope.root, FOLDER).rmdir()


async def _git(scope: Scope, *arguments: str) -> str:
    """Run git as a command of the agent's, since a checkout's filters are programs."""
    if any("\0" in argument for argument in arguments):
        raise FieldtermError("A revision cannot hold a NUL character.")
    inherited = {
        name: value
        for name, value in inherited_environment().items()
        if not name.startswith("GIT_")
    }
    invocation = await prepare_command(
        [*_GIT, *arguments], "", scope, inherited=inherited, added={}, timeout=_TIMEOUT_SECONDS
    )
    output, errors = Tail(), Tail()
    outcome = await invocation.run(output.add, errors.add)
    if outcome.killed == "aborted":
        raise ToolCancelledError(ToolResult({}))
    if outcome.code != 0:
        raise FieldtermError(f"git {invocation.describe(outcome)}: {errors.text().strip()}")
    return output.text().strip()
