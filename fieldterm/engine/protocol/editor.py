"""The requests with which a box's editor asks a model for help."""

from typing import Literal

from msgspec import Struct, field

from fieldterm.agent.providers.models import Models
from fieldterm.agent.types import Permissions
from fieldterm.chatlog.sources.own.diffs import Diff
from fieldterm.engine.protocol.frames import WriteRequest
from fieldterm.notebook.model import Box

EditKind = Literal["rewrite", "change", "fix"]


class Proposal(Struct):
    """New code for a box. `SetCode` with this `revision` accepts it."""

    box: str
    revision: int
    code: str
    diff: Diff
    remarks: str = ""
    syntax_error: str = ""


class Continuation(Struct):
    text: str
    explanation: str


class DraftedDocumentation(Struct):
    symbol: str
    file: str
    """The id of the box that defines it, or the path of its module."""
    text: str


class ProposeEdit(WriteRequest[Proposal], tag="propose_edit"):
    """Runs a turn in the box's chat whose reply is new code for the box. It saves no code."""

    box: str
    kind: EditKind = "rewrite"
    instruction: str = ""
    line: int = 1
    """Where a `change` is wanted. It counts from 1."""
    last_line: int = 0
    models: Models = field(default_factory=Models)
    permissions: Permissions = field(default_factory=Permissions)


class ContinueCode(WriteRequest[list[Continuation]], tag="continue_code"):
    """Asks the fast model what could come at a cursor. The other fields are `Suggest`'s."""

    box: str
    code: str
    line: int = 1
    column: int = 0
    models: Models = field(default_factory=Models)


class DraftDocumentation(WriteRequest[DraftedDocumentation | None], tag="draft_documentation"):
    """Describes the definition at a cursor in a saved box, if it has no docstring."""

    box: str
    line: int = 1
    column: int = 0
    models: Models = field(default_factory=Models)


class DeclineDraft(WriteRequest[None], tag="decline_draft"):
    symbol: str
    file: str


class NewUnnamedBox(WriteRequest[Box], tag="new_unnamed_box"):
    """Makes a box with a temporary name, which `NameBox` may replace."""

    parents: list[str] = []


class NameBox(WriteRequest[str], tag="name_box"):
    """Names an unnamed box that has run well. Returns the name, or "" if it is left as it is."""

    box: str
    models: Models = field(default_factory=Models)


UNNAMED = "Untitled"
"""The first word of a temporary name."""

EditorRequest = (
    ProposeEdit | ContinueCode | DraftDocumentation | DeclineDraft | NewUnnamedBox | NameBox
)
