"""The answers of `why` and `blame`. Their fields are the keys of those commands' JSON."""

from typing import Literal

from msgspec import Struct

Evidence = Literal["commit", "lines", "files", "command", "other_file"]
"""What an answer rests on, strongest first."""

EVIDENCE_TEXT: dict[Evidence, str] = {
    "commit": "made the commit",
    "lines": "wrote its lines",
    "files": "edited its files at about that time, though not these lines",
    "command": "changed its files through the shell or a sub-agent at about that time",
    "other_file": "wrote some of its lines in another file at about that time",
}


class Contribution(Struct):
    """One chat's part in a commit."""

    chat: str
    """The id of a top-level chat."""
    name: str
    title: str
    evidence: Evidence
    lines: int
    """How many of the commit's added and removed lines the chat's edits account for."""
    addresses: list[str]
    """Blocks of `chat`, oldest first. A sub-agent's edit is given as the call that started it."""
    request: str | None = None
    """The person's words that led to the block that accounts for the most."""
    request_address: str | None = None
    sub_agents: dict[str, list[str]] = {}
    """The blocks in its sub-agents, by the id of each."""
    person: str = ""
    """In a team's archive, the member who pushed the chat."""


class Why(Struct):
    """The chats that made a commit, likeliest first."""

    commit: str
    subject: str
    time: float
    lines: int
    """How many lines the commit adds and removes."""
    chats: list[Contribution]
    is_merge: bool = False
    """A merge's lines are only those that differ from every parent."""


class BlamedLine(Struct):
    """One line of a file. The fields from `chat` on are None if no chat wrote it."""

    line: int
    text: str
    commit: str | None
    """None if the line is not committed."""
    chat: str | None = None
    """The id of a top-level chat."""
    address: str | None = None
    """The edit in `chat`, or the call that started the sub-agent that made it."""
    request: str | None = None
    """The person's words that led to the edit."""
    request_address: str | None = None
    name: str | None = None
    title: str | None = None
    sub_agent: str | None = None
    """The id of the sub-agent that made the edit, if one did."""
    sub_agent_address: str | None = None
    person: str | None = None
    """In a team's archive, the member who pushed the chat."""
