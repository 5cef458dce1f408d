"""What can be asked of an author or of the archive, and what comes back."""

from typing import Literal

from msgspec import Struct

from fieldterm.lenses.checking import Report
from fieldterm.lenses.record import Spend

STORY = "story"


class Order(Struct, omit_defaults=True):
    kind: Literal["draft", "update", "refine", "story"]
    chat: str
    """For a story, the project."""
    name: str = STORY
    brief: str = ""
    """To refine, what to change."""


class Written(Struct):
    top: str
    """The highest lens that the work led to, as a chat's name."""
    saved: list[str] = []
    report: Report | None = None
    """Of the lens that was asked for; None if that was already up to date."""
    spend: Spend = Spend()


class Citation(Struct):
    chat: str
    address: str
    name: str
    text: str
    """A line of the block."""


class Recalled(Struct):
    answer: str
    """`[1]` in it is the first citation."""
    citations: list[Citation]
    model: str = ""
    spend: Spend = Spend()
