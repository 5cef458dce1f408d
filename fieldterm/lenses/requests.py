"""The requests and results of lens jobs and of recall. The engine sends them as they are."""

from typing import Literal

from msgspec import Struct

from fieldterm.lenses.checks import CheckReport
from fieldterm.lenses.record import ModelUsage

STORY = "story"


class LensRequest(Struct, omit_defaults=True):
    kind: Literal["draft", "update", "refine", "story"]
    chat: str
    """The chat's name, or for a story the project's, which is empty for all projects."""
    name: str = STORY
    brief: str = ""
    """What the lens should tell, or for a refinement what to change."""
    since: str = ""
    """For a story, the first day whose chats it tells, as YYYY-MM-DD."""
    until: str = ""
    """Likewise the last day."""


class LensResult(Struct):
    top: str
    """The highest lens that was written, as `CHAT#LENS`."""
    saved: list[str] = []
    report: CheckReport | None = None
    """The check of the requested lens, or None if it was already up to date."""
    spend: ModelUsage = ModelUsage()


class Citation(Struct):
    """A block that an answer relies on."""

    chat: str
    address: str
    name: str
    """The name of the chat."""
    text: str
    """A one-line excerpt of the block."""
    person: str = ""
    """Who pushed the chat, in a team's archive."""


class RecallResult(Struct):
    answer: str
    """The text, in which `[1]` refers to the first citation."""
    citations: list[Citation]
    model: str = ""
    spend: ModelUsage = ModelUsage()
