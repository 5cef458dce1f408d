"""What a tool call did, in terms that are the same for every source."""

from typing import Literal

from msgspec import Struct

Action = Literal["modify", "create", "overwrite", "delete"]
"""`overwrite` is a write of a whole file whose earlier content, if any, the log does not hold."""


class Hunk(Struct, array_like=True, frozen=True, gc=False):
    """One hunk of a unified diff."""

    lines: tuple[str, ...]
    """Each line starts with " ", "+" or "-", and has no line ending."""
    old_start: int = 0
    new_start: int = 0
    """Lines are numbered from 1. Both starts are 0 if the log does not say where the hunk is."""

    @property
    def header(self) -> str:
        """The hunk's `@@` line, which has no numbers if the hunk's place is unknown."""
        if not (self.old_start or self.new_start):
            return "@@"
        old_count = sum(1 for line in self.lines if not line.startswith("+"))
        new_count = sum(1 for line in self.lines if not line.startswith("-"))
        return f"@@ -{self.old_start},{old_count} +{self.new_start},{new_count} @@"


class Edit(Struct, frozen=True, gc=False):
    """A change to one file or box. One that was not applied has its hunks, but counts no lines."""

    path: str
    """The path as the call gave it. `paths.repository_path` finds it within the repository."""
    hunks: tuple[Hunk, ...] = ()
    action: Action = "modify"
    failed: bool = False
    """True if the call failed or was refused."""
    pending: bool = False
    """True if the log has no result for the call."""
    moved_from: str = ""
    is_box: bool = False
    """True if `path` is the name of a box, and not a file."""

    @property
    def applied(self) -> bool:
        return not (self.failed or self.pending)

    @property
    def added_lines(self) -> list[str]:
        return self._lines_marked("+")

    @property
    def removed_lines(self) -> list[str]:
        return self._lines_marked("-")

    @property
    def added(self) -> int:
        return len(self.added_lines)

    @property
    def removed(self) -> int:
        return len(self.removed_lines)

    def _lines_marked(self, mark: str) -> list[str]:
        if not self.applied:
            return []
        return [line[1:] for hunk in self.hunks for line in hunk.lines if line[:1] == mark]


class Command(Struct, frozen=True, gc=False):
    """A shell command that a call ran, or tried to run."""

    text: str
    output: str = ""
    exit_status: int | None = None
    """None if the log has no status, as for a command that was refused or is still running."""
    failed: bool = False
    folder: str = ""
    """The folder in which it started, if the call names one."""


class Commit(Struct, frozen=True, gc=False):
    """A commit that a command made, according to git's output."""

    hash: str
    """The hash as git printed it, which is usually abbreviated."""
    subject: str
    branch: str = ""
    amended: bool = False
    """True if the commit replaced the one before it."""
    folder: str = ""
    """Where git ran, if the command says. It may be in another repository than the chat's."""


class Work(Struct, frozen=True, gc=False):
    """What one tool block did."""

    edits: tuple[Edit, ...] = ()
    commands: tuple[Command, ...] = ()
    commits: tuple[Commit, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.edits or self.commands or self.commits)
