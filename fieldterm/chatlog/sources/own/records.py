"""The lines of the log of one of our own chats. docs/agent-log.md is the reference."""

from typing import Any, Literal

from msgspec import Struct

from fieldterm.chatlog.model import Call, Family, Usage

VERSION = 1
FOLDER = "chats"
Ending = Literal["done", "asked", "awaiting", "stopped", "capped", "failed", "interrupted"]
States = dict[str, str]
"""The digest of each state that follows the branch, by its key."""


class Line(Struct, tag_field="type", omit_defaults=True):
    pass


class Header(Line, tag="fieldterm-chat"):
    version: int
    id: str
    project: str
    time: float


class Step(Line):
    """A line that is a node of the tree. It becomes the head."""

    id: str
    parent: str | None
    time: float


class Request(Step, tag="request"):
    """Begins a turn."""

    text: str
    waited: bool = False
    """It delivers all that was waiting."""


class Steer(Step, tag="steer"):
    """Delivers, within a turn, all that was waiting."""

    text: str


class Seed(Step, tag="seed"):
    """Begins a branch that continues an archived chat."""

    chat: str
    address: str
    text: str


class Wake(Step, tag="wake"):
    """Begins a turn that no person asked for, with the outcomes of what was awaited."""

    text: str


class Reply(Step, tag="reply"):
    """One response of a model. `Words` and `Replied` fill it in."""

    model: str
    place: str = ""
    """The provider or server that was asked."""
    from_archive: bool | None = None
    """The model was sent archive text, so may quote it. With None, any earlier such text counts."""


class Note(Step, tag="note"):
    """For the person. No model sees it."""

    kind: Literal["status", "failure", "reply"]
    text: str
    keep_from: str = ""
    """From here on, the model is not sent the turns before this request."""
    fork: str = ""
    """Begins a branch of this name."""
    leave_out: bool = False
    """Its turn fits in no request, so is not sent again."""


class Words(Line, tag="words"):
    node: str
    text: str
    thinking: bool = False


class ToolCall(Struct, omit_defaults=True):
    id: str
    tool: str
    arguments: str
    """As the model wrote them, which may not be JSON."""
    family: Family = "other"


class Replied(Line, tag="replied"):
    node: str
    calls: list[ToolCall] = []
    usage: Usage | None = None
    discarded: bool = False
    """The stream broke, so these words are not sent back."""
    extra: dict[str, Any] = {}
    """Fields that the same model wants back, such as signed thinking."""
    cut_short: bool = False
    """It ended at the limit on its tokens."""
    prefix: str = ""
    """A digest of the request, if `extra` is valid only after the very same messages."""


class Nested(Line, tag="nested"):
    """A call that a program made, or with no `made`, its word of progress."""

    node: str
    call: str
    text: str
    made: Call | None = None


class Result(Line, tag="result"):
    node: str
    call: str
    ok: bool
    text: str
    """The JSON object that the model was given."""
    ms: int = 0
    images: list[str] = []
    """Files in the document's `blobs/`."""
    whole: str = ""
    """The blob of which `text` has only the first page."""
    edits: list[int] = []
    """Numbers in the document's history."""
    changed: tuple[str, ...] = ()
    from_archive: bool = False


class Setup(Line, tag="setup"):
    """What the model was given from this node on. The three after `model` name blobs."""

    node: str
    model: str
    instructions: str
    context: str
    tools: str
    boxes: dict[str, int] = {}
    """The revision of each box that gave a tool."""


class Saved(Line, tag="saved"):
    node: str
    states: States
    before: bool = False
    """These are from just before the node, which is a request."""


class End(Line, tag="end"):
    node: str
    ending: Ending
    choices: list[str] = []


class Await(Line, tag="await"):
    """The chat is to be woken when these jobs have ended. With none, it no longer is."""

    jobs: list[str] = []
    deadline: float = 0.0


class Waiting(Line, tag="waiting"):
    """Typed during a turn, and not yet delivered."""

    text: str


class Head(Line, tag="head"):
    """A rewind, a switch of branch, or a restoring of state."""

    node: str | None
    time: float
    states: States = {}
    """Those that were restored."""
    kept: States = {}
    """Those that had been changed outside the conversation, as they were found."""
    rewound: bool = False


Record = (
    Header | Request | Steer | Seed | Wake | Reply | Note | Words | Replied
    | Nested | Result | Setup | Saved | End | Await | Waiting | Head
)  # fmt: skip
