"""What an engine and its clients say: one JSON object a line. docs/engine.md is the reference.

Within one VERSION, messages and fields are only ever added, and unknown fields are ignored.
"""

from typing import Any, Generic, Literal, TypeVar, get_args

from msgspec import Raw, Struct, field

from fieldterm.agent.models import Model, Models
from fieldterm.agent.reports import Decision, Leave, Report, Standing
from fieldterm.chatlog.sources.own.records import Record
from fieldterm.errors import FieldtermError
from fieldterm.lenses.orders import Order, Recalled, Written

VERSION = 1
MAX_CODE_CHARS = 2_000_000
MAX_MESSAGE_BYTES = 16 << 20
DOCUMENT_CHAT = "document"
"""The key of the document's own chat. A box's chat has the box's id."""
OUTSIDE_CHAT = "(mcp)"
"""Given in place of a box, it names the chat that logs other agents' calls."""
_LARGE_JOB_TOKENS = 50_000

State = Literal["idle", "queued", "running", "live", "ok", "failed", "interrupted", "stopped"]
BUSY: tuple[State, ...] = ("queued", "running", "live")
Stale = Literal["", "code", "ancestor", "lost"]
"""What changed since a box ran: its code, an ancestor, or the kernel that held its names."""


class Box(Struct):
    id: str
    name: str
    parents: list[str]
    code: str
    revision: int
    """Rises with each change of the code."""
    file: str
    state: State = "idle"
    stale: Stale = ""
    seconds: float = 0.0
    """How long its last run took."""


class Workspace(Struct):
    folder: str
    python: str
    """The Python that the document chose; empty for fieldterm's own."""
    boxes: list[Box]
    """Parents before their children."""
    pid: int
    undo: str = ""
    """What Undo would undo, in words; empty if nothing."""
    redo: str = ""


class Table(Struct):
    columns: list[str]
    rows: list[list[str]]
    note: str = ""
    """What was left out, or an array's shape and type."""


class Chart(Struct):
    kind: Literal["bar", "line", "scatter"]
    x: list[float | str]
    series: dict[str, list[float | None]]
    title: str = ""


class Entry(Struct, omit_defaults=True):
    kind: Literal["stdout", "stderr", "result", "display", "error", "note"]
    text: str
    """Always there, as the plain form of a table, a chart or a picture too. Untrusted."""
    form: Literal["text", "markdown", "ansi"] = "text"
    table: Table | None = None
    chart: Chart | None = None
    image: str = ""
    """The path of a PNG, JPEG or GIF file."""
    channel: str = ""
    number: int = 0
    """From 1 in each run. A stream's entry grows, and a channel's is replaced, under one number."""


class Output(Struct):
    run: int
    """Differs from the last reading's if the box has run again: start afresh then."""
    version: int
    entries: list[Entry]
    """Those that changed after the version that was asked for."""
    numbers: list[int]
    """All that are kept. A gap is where a flood was cut."""
    dropped_chars: int = 0


class Outcome(Struct):
    state: State
    """`ok` or `live` for a success."""
    reason: str = ""
    """Why it is not a success."""
    blamed: str = ""
    """The box whose output has the error: this one, or an ancestor that had to run first."""


class Edit(Struct):
    number: int
    time: float
    who: str
    what: str
    boxes: list[str]


class Completion(Struct):
    name: str
    typed: int
    """How many characters before the cursor the name replaces."""


class Suggestions(Struct):
    completions: list[Completion] = []
    signature: str = ""
    """Of the call that the cursor is in."""
    parameter: str = ""
    """The part of `signature` that is being typed."""


class ChatState(Struct):
    key: str
    title: str
    reading: str
    """Differs from the last one's if the engine is another."""
    after: int
    """How many of the log's lines come before these."""
    lines: list[Record]
    standing: Standing
    commands: dict[str, str]


class ToolInfo(Struct):
    name: str
    description: str
    schema: dict[str, Any]
    effects: tuple[str, ...]


class Called(Struct):
    result: dict[str, Any]
    pictures: list[bytes]


class Estimate(Struct):
    input: int
    output: int
    cost: float
    """In US dollars; 0 if no price is known."""

    @property
    def is_large(self) -> bool:
        return self.input > _LARGE_JOB_TOKENS


Result = TypeVar("Result")


def _tag(name: str) -> str:
    return "".join(f"_{c.lower()}" if c.isupper() else c for c in name).lstrip("_")


class Request(Struct, Generic[Result], tag_field="op", tag=_tag):
    """Its type parameter is what it is answered with. `box` is always an id or a unique name."""

    @classmethod
    def result_type(cls) -> Any:
        return get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]


class Change(Request[Result]):
    """A request that a read-only connection may not make."""


class Hello(Request[Workspace]):
    version: int
    who: str
    """Recorded with this connection's edits."""
    read_only: bool = False
    watch: bool = False
    """Send events."""


class ListBoxes(Request[Workspace]):
    pass


class ReadBox(Request[Box]):
    box: str


class ReadOutput(Request[Output]):
    box: str
    after: int = 0


class ReadHistory(Request[list[Edit]]):
    box: str = ""


class ReadVocabulary(Request[list[str]]):
    """The names of boxes and tools, for a speech model to expect."""


class Suggest(Request[Suggestions]):
    box: str
    code: str
    line: int
    """From 1."""
    column: int
    """From 0."""


class NewBox(Change[Box]):
    name: str
    code: str = ""
    parents: list[str] = []


class SetCode(Change[Box]):
    box: str
    code: str
    revision: int | None = None
    """The revision that was edited. If the box has moved on, the error's kind is `conflict`."""


class RenameBox(Change[Box]):
    box: str
    name: str


class Connect(Change[Box]):
    parent: str
    child: str


class Disconnect(Change[Box]):
    parent: str
    child: str


class DeleteBox(Change[None]):
    box: str


class Undo(Change[str]):
    """Answers with what was undone, in words."""


class Redo(Change[str]):
    pass


class SetPython(Change[Workspace]):
    python: str
    """An interpreter or a virtual environment; empty for fieldterm's own."""


class Run(Change[Outcome]):
    """Answered when the run ends, or when a launch is under way. It outlives the connection."""

    box: str
    launch: bool = False
    timeout: float | None = None
    width: int = 80
    """The columns that Rich renderables may fill."""


class Stop(Change[None]):
    """Interrupt the box if it is running or waiting to, and retire what it registered."""

    box: str


class RestartKernel(Change[None]):
    pass


class Quit(Request[list[str]]):
    """Stop the engine. Answers with the names of the busy boxes, if those kept it from that."""

    even_if_busy: bool = False
    even_if_shared: bool = False
    """Otherwise an engine with other clients is left to them."""


class ReadChat(Request[ChatState]):
    box: str = ""
    """Empty for the document's own chat, here and in the three below."""
    reading: str = ""
    after: int = 0
    """How many lines are known from that `reading`; -1 for none of the lines so far."""
    warm: bool = False
    """Load the model library now, since a message is likely."""


class Say(Change[Report]):
    """A message or a slash command. Answered when its turn ends; that outlives the connection."""

    text: str
    box: str = ""
    models: Models = field(default_factory=Models)
    leave: Leave = field(default_factory=Leave)


class StopTurn(Change[None]):
    box: str = ""


class Approve(Change[None]):
    approval: str
    answer: Decision
    box: str = ""


class TryModel(Change[str]):
    """Answers with the model's reply to a greeting."""

    model: Model
    silence: float = 30


class ListTools(Request[list[ToolInfo]]):
    """The document's, for another agent."""


class CallTool(Change[Called]):
    tool: str
    arguments: dict[str, Any] = {}
    yes: bool = False
    """Otherwise an app that is watching is asked for any approval."""


class EstimateLens(Request[Estimate]):
    order: Order
    models: Models


class WriteLens(Change[Written]):
    """Offline, if `models` has none. It outlives the connection."""

    job: str
    """Chosen by the client, to know its progress by and to cancel it."""
    order: Order
    models: Models = field(default_factory=Models)
    allowed: list[str] = []
    """The remote providers and servers that the person has agreed may have archive text."""


class Recall(Change[Recalled]):
    job: str
    question: str
    models: Models
    allowed: list[str] = []


class CancelJob(Change[None]):
    job: str


ArchiveRequest = EstimateLens | WriteLens | Recall | CancelJob
ChatRequest = (
    ReadVocabulary | ReadChat | Say | StopTurn | Approve | TryModel
    | ListTools | CallTool | ArchiveRequest
)  # fmt: skip
AnyRequest = (
    Hello | ListBoxes | ReadBox | ReadOutput | ReadHistory | Suggest
    | NewBox | SetCode | RenameBox | Connect | Disconnect | DeleteBox | Undo | Redo
    | SetPython | Run | Stop | RestartKernel | Quit | ChatRequest
)  # fmt: skip


class Call(Struct):
    id: int
    request: Raw


class Answer(Struct, tag_field="type", tag=_tag, omit_defaults=True):
    id: int
    result: Raw = Raw(b"null")
    error: str = ""
    kind: Literal["refused", "conflict"] = "refused"


class BoxesChanged(Struct, tag_field="type", tag=_tag):
    workspace: Workspace


class OutputChanged(Struct, tag_field="type", tag=_tag):
    """Only a nudge. A client reads when it is ready, so a flood cannot bury a slow one."""

    boxes: list[str]


class Announcement(Struct, tag_field="type", tag=_tag):
    """Something that a person should know, such as what a kernel's crash cost."""

    text: str


class ChatChanged(Struct, tag_field="type", tag=_tag):
    """Only a nudge, like OutputChanged."""

    chats: list[str]
    asking: dict[str, str] = {}
    """The title of each chat that waits for an approval, by its key."""


class Progress(Struct, tag_field="type", tag=_tag):
    job: str
    text: str


Event = BoxesChanged | OutputChanged | Announcement | ChatChanged | Progress


class EngineError(FieldtermError):
    """The engine refused a request."""


class EditConflictError(EngineError):
    """The box changed under an edit. Both texts are kept, and the message says where."""


class EngineGoneError(FieldtermError):
    """The engine has stopped, or could not be started."""
