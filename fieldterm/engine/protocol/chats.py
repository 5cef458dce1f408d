"""The agent: its chats, its tools, and its jobs over the archive."""

from typing import Any

from msgspec import Struct, field

from fieldterm.agent.providers.models import Model, Models
from fieldterm.agent.types import AgentStatus, Decision, Permissions, TurnResult
from fieldterm.chatlog.sources.own.records import Record
from fieldterm.engine.protocol.evidence import Evidence
from fieldterm.engine.protocol.frames import Message, Request, WriteRequest
from fieldterm.lenses.requests import LensRequest, LensResult, RecallResult
from fieldterm.settings import Seconds

DOCUMENT_CHAT = "document"
"""The key of the document's own chat. A box's chat has the box's id."""
OUTSIDE_CHAT = "(mcp)"
"""Given in place of a box, it names the chat that logs other agents' calls."""
_LARGE_JOB_TOKENS = 50_000


class ChatState(Struct):
    key: str
    title: str
    reading: str
    """Differs from the last one's if the engine is another."""
    after: int
    """How many of the log's lines come before these."""
    lines: list[Record]
    status: AgentStatus = field(name="standing")
    commands: dict[str, str]


class ToolInfo(Struct):
    name: str
    description: str
    schema: dict[str, Any]
    effects: tuple[str, ...]


class CallToolResult(Struct):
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


class ReadVocabulary(Request[list[str]], tag="read_vocabulary"):
    """The names of boxes and tools, for a speech model to expect."""


class ReadChat(Request[ChatState], tag="read_chat"):
    box: str = ""
    """Empty for the document's own chat, here and in the three below."""
    reading: str = ""
    after: int = 0
    """How many lines are known from that `reading`; -1 for none of the lines so far."""
    warm: bool = False
    """Load the model library now, since a message is likely."""


class Say(WriteRequest[TurnResult], tag="say"):
    """A message or a slash command. Answered when its turn ends; that outlives the connection."""

    text: str
    box: str = ""
    models: Models = field(default_factory=Models)
    permissions: Permissions = field(default_factory=Permissions, name="leave")


class StopTurn(WriteRequest[None], tag="stop_turn"):
    box: str = ""


class Approve(WriteRequest[None], tag="approve"):
    approval: str
    answer: Decision
    box: str = ""


class TryModel(WriteRequest[str], tag="try_model"):
    """Answers with the model's reply to a greeting."""

    model: Model
    silence: Seconds = 30


class ListTools(Request[list[ToolInfo]], tag="list_tools"):
    """The document's, for another agent."""


class CallTool(WriteRequest[CallToolResult], tag="call_tool"):
    tool: str
    arguments: dict[str, Any] = {}
    yes: bool = False
    """Otherwise an app that is watching is asked for any approval."""


class BeginEvidence(WriteRequest[None], tag="begin_evidence"):
    """From now on, keep what a task's checks need of the document's own chat."""

    warm: bool = False
    """Load the model library first, so that it is not timed with the agent."""


class ReadEvidence(Request[Evidence], tag="read_evidence"):
    captures: bool = False


class EstimateLens(Request[Estimate], tag="estimate_lens"):
    order: LensRequest
    models: Models


class WriteLens(WriteRequest[LensResult], tag="write_lens"):
    """Offline, if `models` has none. It outlives the connection."""

    job: str
    """Chosen by the client, to know its progress by and to cancel it."""
    order: LensRequest
    models: Models = field(default_factory=Models)
    allowed: list[str] = []
    """The remote providers and servers that the person has agreed may have archive text."""


class Recall(WriteRequest[RecallResult], tag="recall"):
    job: str
    question: str
    models: Models
    allowed: list[str] = []


class CancelJob(WriteRequest[None], tag="cancel_job"):
    job: str


class ChatChanged(Message, tag="chat_changed"):
    """Only a nudge, like OutputChanged."""

    chats: list[str]
    asking: dict[str, str] = {}
    """The title of each chat that waits for an approval, by its key."""


class Progress(Message, tag="progress"):
    job: str
    text: str


ArchiveRequest = EstimateLens | WriteLens | Recall | CancelJob
ChatRequest = (
    ReadVocabulary | ReadChat | Say | StopTurn | Approve | TryModel
    | ListTools | CallTool | BeginEvidence | ReadEvidence | ArchiveRequest
)  # fmt: skip
