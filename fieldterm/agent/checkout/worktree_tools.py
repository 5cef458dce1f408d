"""The tools for git worktrees. What runs them is imported at the first call."""

from collections.abc import Callable
from functools import cached_property

from fieldterm.agent.checkout.worktree_names import FOLDER, PREFIX, worktree_names
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.templates import prompt_from
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, ToolResult, tool
from fieldterm.errors import FieldtermError, describe


class WorktreeTools:
    def __init__(self) -> None:
        self._temporary: dict[str, Scope] = {}
        """The worktrees that this chat has made without `keep`, by name."""

    @cached_property
    def tools(self) -> list[Tool]:
        return [
            tool(function, "worktree", "FILESYSTEM_WRITE", exposure="on_demand", preview=preview)
            for function, preview in (
                (self.worktree_add, _preview_add),
                (self.worktree_remove, _preview_remove),
            )
        ]

    async def worktree_add(
        self, context: ToolContext, name: str, revision: str = "HEAD", keep: bool = False
    ) -> ToolResult:
        """Make a detached git worktree, to build or try a commit without touching the person's
        files. The person is asked first. It is removed when your turn is done, with the files that
        git ignores, unless it has unsaved work. keep: leave it until worktree_remove."""
        from fieldterm.agent.checkout.worktrees import add_worktree

        scope = _scope(context)
        path, commit = await add_worktree(scope, name, revision)
        self._temporary.pop(name, None)
        if not keep:
            self._temporary[name] = scope
        message = prompt_from("worktrees.md", "added", path=path)
        return ToolResult({"path": path, "commit": commit, "message": message})

    async def worktree_remove(
        self, context: ToolContext, name: str, discard: bool = False
    ) -> ToolResult:
        """Remove a worktree of yours. discard: also if it has changes, or commits on no branch."""
        from fieldterm.agent.checkout.worktrees import remove_worktree

        commit = await remove_worktree(_scope(context), name, discard)
        self._temporary.pop(name, None)
        return ToolResult({"removed": name, "last_commit": commit})

    async def remove_temporary(self, note: Callable[[str], None]) -> None:
        """One that holds work is kept from then on, and the person is told."""
        if not self._temporary:
            return
        from fieldterm.agent.checkout.worktrees import UnsavedWorkError, remove_worktree

        for name, scope in list(self._temporary.items()):
            path = f"{FOLDER}/{PREFIX}{name}"
            try:
                if name in worktree_names(scope):
                    await remove_worktree(scope, name, discard=False)
                    note(f"Removed the worktree {path}.")
            except UnsavedWorkError as error:
                note(f"Kept the worktree {path}, which has {error.work}.")
            except (FieldtermError, OSError) as error:
                note(f"Could not remove the worktree {path}: {describe(error)}")
            del self._temporary[name]


def _scope(context: ToolContext) -> Scope:
    if context.scope is None:
        raise FieldtermError("No repository is open in this chat.")
    return context.scope


def _preview_add(arguments: JsonObject) -> str:
    revision = arguments.get("revision", "HEAD")
    until = "" if arguments.get("keep") else ", until this turn is done"
    return f"Check out {revision}, detached, in {FOLDER}/{PREFIX}{arguments['name']}{until}."


def _preview_remove(arguments: JsonObject) -> str:
    removal = f"Remove {FOLDER}/{PREFIX}{arguments['name']}"
    if arguments.get("discard"):
        return f"{removal}, and discard any work in it."
    return f"{removal}, unless it holds work that is on no branch."
