"""What the model is told of its checkout, and of boxes and files that differ from its branch."""

import asyncio
import os
from pathlib import Path

from fieldterm.agent.branch_edits import first_point
from fieldterm.agent.checkout.branch_files import BranchFiles
from fieldterm.agent.checkout.worktree_names import worktree_names
from fieldterm.agent.context import ContextPart
from fieldterm.agent.host import Host
from fieldterm.agent.provenance import read_marks
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.templates import prompt, prompt_file, prompt_from
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.folders import path_with_tilde

_MAX_NAMES = 30


def checkout_parts(scope: Scope | None) -> list[ContextPart]:
    if scope is None:
        return []
    place = prompt(
        "checkout",
        root=path_with_tilde(Path(scope.root)),
        read=", ".join(scope.read) or "nothing",
        write=", ".join(scope.write) or "nothing",
    )
    # It is not put on the PATH, where a clone's own `git` or `ls` would hide the real one.
    for name in (".venv", "venv"):
        if os.path.isfile(os.path.join(scope.root, name, "pyvenv.cfg")):
            place += " " + prompt("checkout_environment", name=name)
            break
    parts = [ContextPart("checkout.md", f"{prompt_file('checkout.md')}{place}", stable=True)]
    if names := worktree_names(scope):
        text = prompt_from("worktrees.md", "standing", names=_listed(names))
        parts.append(ContextPart("worktrees", text, stable=False))
    return parts


async def difference_parts(host: Host, tree: LogTree, scope: Scope | None) -> list[ContextPart]:
    """A person may keep the edits of turns that the model no longer sees, or undo those it does."""
    point = first_point(tree)
    if point is None:
        return []
    parts = []
    if point.other_edits:
        boxes = await host.restore(point, apply=False)
        if names := boxes.changed + boxes.skipped:
            text = prompt("differing_boxes", names=_listed(names))
            is_marked = bool(read_marks(host.folder).boxes)
            parts.append(
                ContextPart("differing boxes", text, False, from_archive=is_marked, optional=True)
            )
    if scope and tree.file_writes:
        files = BranchFiles(host.folder, tree, scope, host.secrets)
        ended = [request for request in tree.requests(tree.head) if request.id != tree.open_turn]
        last_turn_began = ended[-1].time if ended else point.time
        if paths := await asyncio.to_thread(files.differing, point.time, last_turn_began):
            text = prompt("differing_files", names=_listed(paths))
            parts.append(ContextPart("differing files", text, stable=False))
    return parts


def _listed(names: list[str]) -> str:
    more = f", and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(names[:_MAX_NAMES]) + more
