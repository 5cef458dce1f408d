"""Compares a checkout's files with a point in the chat's tree, and brings them to it.

The log has every write of the agent and of a restore, in order. So a file's version at a point is
the one that the first later write replaced. Changes by commands and by people are not in the log.
They show as a gap between one write's `after` and the next one's `before`.
"""

import time
from dataclasses import dataclass, field
from pathlib import Path

from fieldterm.agent.repo.access import read_file
from fieldterm.agent.repo.changes import FileChange, apply_changes
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.repo.versions import edit_record, holds_secret, keep_versions, version_name
from fieldterm.blobs import read_blob
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import FileWrite, LogTree
from fieldterm.errors import FieldtermError


@dataclass
class FilePlan:
    """What it would take to bring the files to a point."""

    changes: list[FileChange] = field(default_factory=list)
    conflicts: list[FileChange] = field(default_factory=list)
    """These would also replace what something other than the abandoned turns has changed."""
    problems: list[str] = field(default_factory=list)
    """A sentence for each file that cannot be restored."""


class BranchFiles:
    """The files of one scope. It copies what it needs of the tree, so a thread may use it."""

    def __init__(self, document: Path, tree: LogTree, scope: Scope, secrets: KnownSecrets) -> None:
        self._document = document
        self._scope = scope
        self._secrets = secrets
        self._branch = {entry.step.id for entry in tree.path_to(tree.head)}
        self._writes: dict[str, list[FileWrite]] = {}
        for write in tree.file_writes:
            if write.repo == scope.root:
                self._writes.setdefault(write.edit.path, []).append(write)

    def plan(self, point: float) -> FilePlan:
        """Plan to take back the writes from this time on that the branch did not make."""
        plan = FilePlan()
        for path, writes in self._writes.items():
            if later := self._writes_since_leaving(writes, point):
                try:
                    self._plan_file(plan, path, later)
                except FieldtermError as error:
                    plan.problems.append(f"Not restored: {error}")
        return plan

    def restore(self, changes: list[FileChange]) -> r.FilesRestored:
        """Make all the changes or none. What they replace is stored first."""
        for change in changes:
            keep_versions(self._document, change, self._secrets)
        apply_changes(self._scope, changes)
        edits = [edit_record(change, self._secrets) for change in changes]
        return r.FilesRestored(time.time(), self._scope.root, edits)

    def differing(self, branch_began: float, last_turn_began: float) -> list[str]:
        """Return the files that are not as the branch's own messages would lead one to expect.

        Those that only something outside the chat has changed count for one turn.
        """
        paths = []
        for path, writes in self._writes.items():
            own = [index for index, write in enumerate(writes) if write.node in self._branch]
            if own:
                last = writes[own[-1]]
                if last is writes[-1] and last.time < last_turn_began:
                    continue
                expected = last.edit.after
            elif later := self._writes_since_leaving(writes, branch_began):
                expected = later[0].edit.before
            else:
                continue
            try:
                if version_name(read_file(self._scope, path)) != expected:
                    paths.append(path)
            except FieldtermError:
                continue  # The model may not read it, so it need not hear of it.
        return paths

    def _writes_since_leaving(self, writes: list[FileWrite], point: float) -> list[FileWrite]:
        """Return a file's writes from the first one that took it away from the point."""
        left_at: int | None = None
        for index, write in enumerate(writes):
            if write.node not in self._branch:
                if left_at is None and write.time >= point:
                    left_at = index
            elif left_at is not None and write.edit.before == writes[left_at].edit.before:
                left_at = None  # It was put back, and the branch went on from there.
        return [] if left_at is None else writes[left_at:]

    def _plan_file(self, plan: FilePlan, path: str, writes: list[FileWrite]) -> None:
        wanted = writes[0].edit.before
        current = read_file(self._scope, path, writing=True)
        if version_name(current) == wanted:
            return
        content = read_blob(self._document, wanted) if wanted else None
        if version_name(content) != wanted:
            raise FieldtermError(f"there is no copy of {path}. None is kept if it holds a secret.")
        change = FileChange(path, current, content)
        if self._leads_back(version_name(current), writes):
            plan.changes.append(change)
        elif current and holds_secret(current, self._secrets):
            raise FieldtermError(f"{path} has changed since, and it holds a secret.")
        else:
            plan.conflicts.append(change)

    def _leads_back(self, version: str, writes: list[FileWrite]) -> bool:
        """Whether undoing only other branches' writes takes this version back to the first."""
        for write in reversed(writes):
            if write.edit.after == version and write.node not in self._branch:
                version = write.edit.before
        return version == writes[0].edit.before
