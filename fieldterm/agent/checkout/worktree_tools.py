"""The tools for git worktrees. What runs them is imported at the first call."""

from fieldterm.agent.checkout.worktree_names import FOLDER, PREFIX
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.templates import prompt_from
from fieldterm.agent.tools.definition import JsonObject, ToolContext, ToolResult, tool
from fieldterm.errors import FieldtermError


async def worktree_add(context: ToolContext, name: str, revision: str = "HEAD") -> ToolResult:
    """Make a detached git worktree, to build or try a commit without touching the person's files.
    The person is asked first. Remove it when you are done."""
    from fieldterm.agent.checkout.worktrees import add_worktree

    path, commit = await add_worktree(_scope(context), name, revision)
    message = prompt_from("worktrees.md", "added", path=path)
    return ToolResult({"path": path, "commit": commit, "message": message})


async def worktree_remove(context: ToolContext, name: str, discard: bool = False) -> ToolResult:
    """Remove a worktree of yours. discard: also if it has changes, or commits on no branch."""
    from fieldterm.agent.checkout.worktrees import remove_worktree

    commit = await remove_worktree(_scope(context), name, discard)
    return ToolResult({"removed": name, "last_commit": commit})


def _scope(context: ToolContext) -> Scope:
    if context.scope is None:
        raise FieldtermError("No repository is open in this chat.")
    return context.scope


def _preview_add(arguments: JsonObject) -> str:
    revision = arguments.get("revision", "HEAD")
    return f"Check out {revision}, detached, in {FOLDER}/{PREFIX}{arguments['name']}."


def _preview_remove(arguments: JsonObject) -> str:
    removal = f"Remove {FOLDER}/{PREFIX}{arguments['name']}"
    if arguments.get("discard"):
        return f"{removal}, and discard any work in it."
    return f"{removal}, unless it holds work that is on no branch."


WORKTREE_TOOLS = [
    tool(worktree_add, "worktree", "FILESYSTEM_WRITE", exposure="on_demand", preview=_preview_add),
    tool(
        worktree_remove,
        "worktree",
        "FILESYSTEM_WRITE",
        exposure="on_demand",
        preview=_preview_remove,
    ),
]
