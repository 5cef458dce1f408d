"""What the slash commands say and do about a checkout's files."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fieldterm.agent.branch_edits import BranchPoint
from fieldterm.agent.checkout.branch_files import BranchFiles, FilePlan
from fieldterm.agent.checkout.location import REPO_COMMAND, scope_after
from fieldterm.agent.repo.changes import FileChange
from fieldterm.agent.session import Session
from fieldterm.blobs import blob_file
from fieldterm.chatlog.sources.own.tree import COMMAND_TOOLS
from fieldterm.errors import FieldtermError
from fieldterm.folders import path_with_tilde

RESTORE_FILES = "/restore files"
_MAX_NAMES = 12


class FileOutcome(NamedTuple):
    changed: list[str]
    """The names of the files that were restored, or that would be. A long list is cut."""
    notes: list[str]


class CheckoutCommands:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._tree = session.log.tree

    async def describe(self, argument: str) -> str:
        """Answer `/repo`. With an argument, the client has already changed the scope."""
        scope = self._session.scope
        if scope_after(f"{REPO_COMMAND} {argument}", scope) != scope:
            raise FieldtermError("Here the repository is chosen with --repo DIR.")
        if scope is None:
            return f"The agent has no repository. {REPO_COMMAND} DIR opens one."
        lines = [f"The agent works in {path_with_tilde(Path(scope.root))}."]
        if (scope.read, scope.write) != (("**",), ("**",)):
            lines.append(f"It may read {', '.join(scope.read) or 'nothing'}.")
            lines.append(f"It may write {', '.join(scope.write) or 'nothing'}.")
        return "\n".join(lines)

    def offer(self, checkout: Path | None) -> tuple[list[str], list[str]]:
        """Return the lines and the choices that offer a continued chat's checkout."""
        scope = self._session.scope
        if checkout is None or (scope and scope.root == str(checkout)):
            return [], []
        command = f"{REPO_COMMAND} {path_with_tilde(checkout)}"
        return [f"That chat's repository is on this machine. {command} opens it."], [command]

    async def restore(
        self, point: BranchPoint | None, *, apply: bool, force: bool = False
    ) -> FileOutcome:
        """Bring the files to a point, or without `apply` only look."""
        if point is None:
            return FileOutcome([], [])
        session = self._session
        notes = self._other_checkouts(point)
        if session.scope is None:
            return FileOutcome([], notes)
        files = BranchFiles(session.host.folder, self._tree, session.scope, session.host.secrets)
        plan = await asyncio.to_thread(files.plan, point.time)
        changes = plan.changes + plan.conflicts if force else plan.changes
        if apply and changes:
            record = await asyncio.to_thread(files.restore, changes)
            session.log.append_or_defer(record)
            for edit in record.files[len(plan.changes) :]:
                if copy := blob_file(session.host.folder, edit.before):
                    notes.append(f"What {edit.path} held is kept in {path_with_tilde(copy)}.")
        return FileOutcome(_names(changes), notes + _describe_left(plan, force))

    def rewound_commands(self) -> list[str]:
        """Warn that rewinding cannot take back what commands did."""
        tree = self._tree
        abandoned = tree.path_to(tree.rewound_from)[len(tree.path_to(tree.head)) :]
        for entry in abandoned:
            for block in entry.calls.values():
                if block.tool and block.tool.name in COMMAND_TOOLS and not block.tool.cancelled:
                    return ["What their commands did, such as a commit, is not undone."]
        return []

    def _other_checkouts(self, point: BranchPoint) -> list[str]:
        """The log cannot open a folder, so files outside the scope are only mentioned."""
        scope = self._session.scope
        branch = {entry.step.id for entry in self._tree.path_to(self._tree.head)}
        roots = dict.fromkeys(
            write.repo
            for write in self._tree.file_writes
            if write.time >= point.time and write.node not in branch
        )
        return [
            f"Files were edited in {path_with_tilde(Path(root))}, which is not open now."
            for root in roots
            if scope is None or root != scope.root
        ]


def _names(changes: Sequence[FileChange]) -> list[str]:
    names = [change.path for change in changes[:_MAX_NAMES]]
    if len(changes) > _MAX_NAMES:
        names.append(f"and {len(changes) - _MAX_NAMES:,} more")
    return names


def _describe_left(plan: FilePlan, force: bool) -> list[str]:
    lines = plan.problems[:_MAX_NAMES]
    if plan.conflicts and not force:
        lines.append(f"Changed since then, so left alone: {', '.join(_names(plan.conflicts))}.")
        lines.append(f"{RESTORE_FILES} all replaces those changes too, and keeps a copy.")
    return lines
