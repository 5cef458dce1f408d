"""The records in the log of one of fieldterm's own chats. docs/agent-log.md is the reference.

Each class is named after its `type` in the log. Tags and field names are a stored format.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from fieldterm.chatlog.model import Call, Cancelled, Family, Usage
from fieldterm.chatlog.sources.own.diffs import Diff
from fieldterm.chatlog.text import format_count
from fieldterm.chatlog.work.model import Commit

VERSION = 1
FOLDER = "chats"
Ending = Literal["done", "asked", "awaiting", "stopped", "capped", "failed", "interrupted"]
"""How a turn ended."""
SummaryKind = Literal["compaction", "detour", "branch"]
SenderKind = Literal["agent", "person", "child", "parent", "schedule"]
ChildState = Literal["queued", "running", "done", "failed", "cancelled", "retired"]
States = dict[str, str]
"""The digest of each piece of state that is restored with a branch, by the state's key."""


class Line(Struct, tag_field="type", omit_defaults=True):
    """One line of the log."""


class Header(Line, tag="fieldterm-chat"):
    """The first line, which names the chat."""

    version: int
    id: str
    project: str
    time: float
    parent: str = ""
    """For a sub-agent, the archive id of the chat that started it."""
    title: str = ""


class Step(Line):
    """A line that adds a node to the tree. That node becomes the head."""

    id: str
    parent: str | None
    time: float


class Request(Step, tag="request"):
    """A message from the user that begins a turn."""

    text: str
    waited: bool = False
    """True if it delivers the messages that were waiting."""
    from_archive: bool = False
    """True if it comes from a box that may quote the archive."""


class Mail(Struct, omit_defaults=True):
    """A message that was not typed into the chat, and who sent it."""

    id: str
    kind: SenderKind
    sender: str
    """The address for a reply, or a child's id."""
    name: str
    text: str
    """What the sender wrote. The step's own text is what the model is sent."""
    hops: int = 0
    from_archive: bool = False


class Steer(Step, tag="steer"):
    """The waiting messages, delivered to the model during a turn."""

    text: str
    skill: str = ""
    """If set, the text is instead that of this skill, which the request invoked."""
    about_jobs: bool = False
    """True if it is fieldterm's report of background jobs. Any messages then go on waiting."""
    mail: Mail | None = None
    """If set, it delivers this. Any typed messages then go on waiting."""


class Seed(Step, tag="seed"):
    """The start of a branch that continues an archived chat."""

    chat: str
    address: str
    text: str


class Wake(Step, tag="wake"):
    """The start of a turn that reports the outcomes of awaited jobs. No person asked for it."""

    text: str
    about_jobs: bool = False
    """True if it reports background jobs. Any wait for builds then goes on."""
    mail: Mail | None = None
    """If set, it delivers this. Any wait for builds then goes on."""


class Reminder(Step, tag="reminder"):
    """What the model is told after a stream rule has stopped its response."""

    rule: str
    text: str


class Reply(Step, tag="reply"):
    """One response of a model. `Words` and `Replied` fill it in."""

    model: str
    place: str = ""
    """The provider or server that was asked."""
    from_archive: bool | None = None
    """True if the model was sent archive text, which it may quote.

    If this is None, any archive text earlier in the branch counts.
    """


class Note(Step, tag="note"):
    """A message for the user, which no model sees."""

    kind: Literal["status", "failure", "reply"]
    text: str
    keep_from: str = ""
    """The id of a request. From here on, the model is not sent the turns before it."""
    fork: str = ""
    """If set, the note begins a branch of this name."""
    leave_out: bool = False
    """True if this turn is too large for any request, and so is not sent again."""
    checkpoint: bool = False
    """True if the model marked this place as the start of a detour."""


class Point(Struct):
    """One statement of a summary."""

    section: str
    text: str
    sources: list[str]
    """The addresses and ranges that it cites."""


class Summary(Step, tag="summary"):
    """A summary that the model is sent in the place of other nodes, or of another branch."""

    kind: SummaryKind
    text: str
    """What the model is sent, which includes the points."""
    points: list[Point]
    span: str
    """The range of addresses that it stands for."""
    author: str
    from_archive: bool = False
    first: str = ""
    last: str = ""
    """The ends of the run of sent nodes that it replaces. A branch's summary replaces none."""
    keeps: list[str] = []
    """The nodes of that run that are still sent, after the summary."""


class Words(Line, tag="words"):
    """Some of a reply's text or thinking, written as it streams."""

    node: str
    text: str
    thinking: bool = False


class ToolCall(Struct, omit_defaults=True):
    id: str
    tool: str
    arguments: str
    """The arguments as the model wrote them, which may not be valid JSON."""
    family: Family = "other"


class Replied(Line, tag="replied"):
    """The end of a reply, with its tool calls and its usage."""

    node: str
    calls: list[ToolCall] = []
    usage: Usage | None = None
    discarded: bool = False
    """True if the stream broke, so that this reply is not sent back to the model."""
    extra: dict[str, Any] = {}
    """Fields that the same model wants back, such as signed thinking."""
    cut_short: bool = False
    """True if the reply stopped at its limit of tokens."""
    prefix: str = ""
    """A digest of the request, if `extra` is valid only after the very same messages."""


class Nested(Line, tag="nested"):
    """A call that a tool program made, or a progress message from it if `made` is None."""

    node: str
    call: str
    text: str
    made: Call | None = None


class Shown(Struct):
    """A picture that a call made, for people. The model was not sent it."""

    blob: str
    caption: str


class FileEdit(Struct, frozen=True):
    """One write of a file in a checkout. Its versions name blobs, and "" means no file."""

    path: str
    before: str
    after: str


class Result(Line, tag="result"):
    """The result of one tool call."""

    node: str
    call: str
    ok: bool
    text: str
    """The JSON object that the model was given."""
    ms: int = 0
    images: list[str] = []
    """The names of image files in the document's `blobs/`."""
    whole: str = ""
    """The name of a blob with the whole result, if `text` has only its first page."""
    edits: list[int] = []
    """The numbers, in the document's history, of the edits that the call made."""
    changed: tuple[str, ...] = ()
    from_archive: bool = False
    shown: list[Shown] = []
    diffs: list[Diff] = []
    """What its edits changed. The model was not sent these."""
    cancelled: Cancelled = ""
    repo: str = ""
    """The root of the checkout that was open. The paths of files are relative to it."""
    files: list[FileEdit] = []
    commits: list[Commit] = []
    """Those made by the commands that a program or a skill ran within this call."""
    started: float = 0.0
    """When the call began to run, which is after any wait for an approval."""


class FilesRestored(Line, tag="restored"):
    """The person has brought a checkout's files to a point in the chat."""

    time: float
    repo: str
    files: list[FileEdit]


class Child(Line, tag="child"):
    """A sub-agent of this chat. It is written again whenever its state changes."""

    node: str
    """Where this chat last gave it a message."""
    id: Annotated[str, Meta(pattern=r"\Atask-[0-9a-f]+\Z")]
    agent: str
    """The name of its type."""
    title: str
    state: ChildState
    started: float
    ended: float = 0.0
    chat: str = ""
    """The archive id of its chat. It has none if another program runs it."""
    schema: dict[str, Any] = {}
    output: str = ""
    """The name of a blob with its latest report."""
    has_replied: bool = True
    problem: str = ""
    from_archive: bool = False
    """True if its task or its report may quote the archive."""
    rounds: int = 0
    tokens: int = 0
    cost: float = 0.0


class ChildEdits(Line, tag="child_edits"):
    """The edits of one call by a sub-agent, which follow this chat's branch as its own do."""

    node: str
    repo: str
    files: list[FileEdit]
    edits: list[int]


class Setup(Line, tag="setup"):
    """The model's setup from this node on. `instructions`, `context` and `tools` name blobs."""

    node: str
    model: str
    instructions: str
    context: str
    tools: str
    boxes: dict[str, int] = {}
    """The revision of each box that gave a tool."""


class Saved(Line, tag="saved"):
    """The states that were saved at a node."""

    node: str
    states: States
    before: bool = False
    """True if they are from just before the node, which is then a request."""


class End(Line, tag="end"):
    """The end of a turn."""

    node: str
    ending: Ending
    choices: list[str] = []
    """The answers on offer, if the turn ended with a question."""


class Await(Line, tag="await"):
    """The jobs whose end will wake the chat. An empty list cancels the wait."""

    jobs: list[str] = []
    deadline: float = 0.0


class Waiting(Line, tag="waiting"):
    """A message that was typed during a turn, and has not been delivered yet."""

    text: str


class Attachment(Struct, frozen=True, omit_defaults=True):
    name: str
    blob: str
    """This is empty for a file that is neither text nor a picture, which is only named."""
    chars: int | None = None
    """The length of a text. A picture has none."""

    @property
    def is_picture(self) -> bool:
        return self.chars is None and bool(self.blob)

    @property
    def description(self) -> str:
        if not self.blob:
            return f"{self.name} (only its name: it is neither text nor a picture)"
        size = "picture" if self.chars is None else format_count(self.chars, "character")
        return f"{self.name} ({size})"


class Attached(Line, tag="attached"):
    """Files that belong to the next message from the user."""

    files: list[Attachment]

    @property
    def description(self) -> str:
        return f"Attached: {', '.join(file.description for file in self.files)}"


class Head(Line, tag="head"):
    """A move of the head: a rewind, a switch of branch, or a restoring of state."""

    node: str | None
    time: float
    states: States = {}
    """The states that were restored."""
    kept: States = {}
    """The states that had been changed outside the conversation, and were set aside."""
    rewound: bool = False


Record = (
    Header | Request | Steer | Seed | Wake | Reply | Note | Words | Replied
    | Nested | Result | Setup | Saved | End | Await | Waiting | Attached | Head | Reminder | Summary
    | FilesRestored | Child | ChildEdits
)  # fmt: skip
