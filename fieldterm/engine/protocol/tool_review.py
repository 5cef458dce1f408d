"""The request for a model's review of how a document's tools are described."""

from msgspec import Struct

from fieldterm.agent.providers.models import Models
from fieldterm.engine.protocol.frames import WriteRequest


class ProposedEdit(Struct):
    target: str
    """A tool's name, or AGENTS.md."""
    old: str
    new: str
    count: int
    reason: str


class ToolReview(Struct):
    """The JSON of `eval distil --improve-tools`."""

    calls: int
    withheld: int
    """How many calls were left out, since they may quote the archive."""
    edits: list[ProposedEdit] = []
    report: str = ""
    patch: str = ""
    folder: str = ""
    applied: bool = False


class ReviewTools(WriteRequest[ToolReview], tag="review_tools"):
    models: Models
    may_see_archive: bool = False
    proposals: int = 1
    apply: bool = False
    mark_reviewed: bool = False
