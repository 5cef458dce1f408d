"""What clients and models are told about a child. The encoded keys are part of the protocol."""

from typing import Literal

from msgspec import Struct

ChildState = Literal["queued", "running", "asking", "done", "failed", "cancelled", "retired"]
"""`asking` waits for the person's approval. A `retired` child cannot be woken again."""


class ChildInfo(Struct, omit_defaults=True):
    id: str
    """Such as `task-3f2a1c07`."""
    type: str
    title: str
    state: ChildState
    key: str = ""
    """Give it as `box` to read the child's chat. It is empty if another program runs the child."""
    chat: str = ""
    """The id of its chat in the archive."""
    activity: str = ""
    started: float = 0.0
    ended: float = 0.0
    """In Unix seconds, or 0 while it works."""
    rounds: int = 0
    tokens: int = 0
    cost: float = 0.0
    problem: str = ""

    @property
    def is_working(self) -> bool:
        return self.state in ("queued", "running", "asking")
