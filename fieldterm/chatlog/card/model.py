"""What a card holds. The fields are the keys of `show --json`, and all text is on one line."""

from typing import Literal

from msgspec import Struct

Outcome = Literal["replied", "planned", "interrupted", "failed", "unanswered", "unfinished"]
CorrectionKind = Literal["refusal", "interruption", "redirection", "pushback"]
OpenKind = Literal["request", "question", "command", "todo", "remaining"]


class ChangedFile(Struct, frozen=True):
    path: str
    added: int
    removed: int
    address: str
    """The file's last edit."""
    chat: str
    """The id of the chat that has that address, which may be a sub-agent's."""


class MadeCommit(Struct, frozen=True):
    commit: str
    """The hash, or "" if git did not print it."""
    subject: str
    address: str
    chat: str
    """The id of the chat that has that address, which may be a sub-agent's."""


class Correction(Struct, frozen=True):
    address: str
    text: str
    kind: CorrectionKind


class OpenItem(Struct, frozen=True):
    address: str
    text: str
    kind: OpenKind


class Card(Struct, kw_only=True):
    """What a chat was for, and what came of it. An address is None if there is no evidence."""

    chat: str
    name: str
    title: str
    source: str
    person: str = ""
    """Who pushed the chat, in a team's archive."""
    goal: str = ""
    goal_address: str | None = None
    ending: str = ""
    ending_address: str | None = None
    outcome: Outcome = "replied"
    files: list[ChangedFile] = []
    """The files in the repository, with the most changed first."""
    other_files: list[ChangedFile] = []
    """Plans and scratch files outside the repository."""
    commits: list[MadeCommit] = []
    corrections: list[Correction] = []
    open: list[OpenItem] = []
    turns: int = 0
    started: str | None = None
    """In ISO 8601 form."""
    seconds: int | None = None
    """How long the chat was active, without its long pauses."""
    cost: float | None = None
    """In US dollars, with sub-agents, or None if unknown."""
    cost_is_partial: bool = False
    """True if some tokens had no known price."""
