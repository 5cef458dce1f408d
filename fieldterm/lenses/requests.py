"""What can be asked of an author or of the archive, and what comes back."""

from typing import Literal

from msgspec import Struct

from fieldterm.lenses.checks import CheckReport
from fieldterm.lenses.record import ModelUsage

STORY = "story"


class LensRequest(Struct, omit_defaults=True):
    kind: Literal["draft", "update", "refine", "story"]
    chat: str
    """For a story, the project."""
    name: str = STORY
    brief: str = ""
    """To refine, what to change."""


class LensResult(Struct):
    top: str
    """The highest lens that the work led to, as a chat's name."""
    saved: list[str] = []
    report: CheckReport | None = None
    """Of the lens that was asked for; None if that was already up to date."""
    spend: ModelUsage = ModelUsage()


class Citation(Struct):
    chat: str
    address: str
    name: str
    text: str
    """A line of the block."""


class RecallResult(Struct):
    answer: str
    """`[1]` in it is the first citation."""
    citations: list[Citation]
    model: str = ""
    spend: ModelUsage = ModelUsage()
