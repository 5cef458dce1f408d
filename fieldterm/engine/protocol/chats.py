"""The requests and events about the agent: its chats, its tools, and its jobs over the archive."""

import re
import secrets
from typing import Any

from msgspec import Struct, field

from fieldterm.agent.children.model import ChildInfo
from fieldterm.agent.decisions import Decision
from fieldterm.agent.mail.message import Message as MailMessage
from fieldterm.agent.providers.models import Model, Models
from fieldterm.agent.secret_answer import SecretAnswer
from fieldterm.agent.types import AgentStatus, Permissions, TurnEnd, TurnResult
from fieldterm.chatlog.sources.own.records import Record
from fieldterm.engine.protocol.editor import EditorRequest
from fieldterm.engine.protocol.evidence import Evidence
from fieldterm.engine.protocol.frames import Message, Request, WriteRequest
from fieldterm.engine.protocol.search import SearchRequest
from fieldterm.engine.protocol.tool_review import ReviewTools
from fieldterm.lenses.requests import LensRequest, LensResult, RecallResult
from fieldterm.settings import Seconds

DOCUMENT_CHAT = "document"
"""The key of the document's own chat. A box's chat has the box's id."""
OUTSIDE_CHAT = "(mcp)"
"""Given in place of a box, it names the chat that logs other agents' calls."""
_LARGE_JOB_TOKENS = 50_000
_CLIENT_CHAT = re.compile(r"\([a-z0-9]{1,12}-[0-9a-f]{12}\)")


def new_client_chat(kind: str) -> str:
    """Return a key that, given in place of a box, names a new chat for one client's session."""
    return f"({kind}-{secrets.token_hex(6)})"


def is_client_chat(key: str) -> bool:
    return bool(_CLIENT_CHAT.fullmatch(key))


class ChatState(Struct):
    key: str
    title: str
    reading: str
    """Identifies this run of the engine. Send it back in `ReadChat` to get only the new lines."""
    after: int
    """How many of the log's lines come before these."""
    lines: list[Record]
    status: AgentStatus = field(name="standing")
    commands: dict[str, str]
    context_window: int = 0
    """The window of the model that last replied on this branch, in tokens, or 0 if unknown."""


class ToolInfo(Struct):
    name: str
    description: str
    schema: dict[str, Any]
    effects: tuple[str, ...]


class CallToolResult(Struct):
    result: dict[str, Any]
    pictures: list[bytes]


class Estimate(Struct):
    """The tokens that a job is expected to read and write, and their cost."""

    input: int
    output: int
    cost: float
    """The cost in US dollars, or 0 if no price is known."""

    @property
    def is_large(self) -> bool:
        return self.input > _LARGE_JOB_TOKENS


class ReadVocabulary(Request[list[str]], tag="read_vocabulary"):
    """Get the names of the boxes and tools, for a speech model to expect."""


class ReadChat(Request[ChatState], tag="read_chat"):
    """Get a chat's status, and the lines of its log that the client does not have yet."""

    box: str = ""
    """An empty `box` means the document's own chat, here and in the other requests."""
    reading: str = ""
    after: int = 0
    """How many lines the client has from that `reading`. -1 skips all the lines so far."""
    warm: bool = False
    """Load the model library now, since a message is likely."""
    checkout: str = ""
    """The folder that the client will open to the agent, so that its skills are listed."""


class Say(WriteRequest[TurnResult], tag="say"):
    """Send a message or a slash command, and wait for its turn, which outlives the connection."""

    text: str
    box: str = ""
    models: Models = field(default_factory=Models)
    permissions: Permissions = field(default_factory=Permissions, name="leave")
    files: dict[str, str] = {}
    """The absolute path of each file to attach, by its name."""


class StopTurn(WriteRequest[None], tag="stop_turn"):
    box: str = ""


class Approve(WriteRequest[None], tag="approve"):
    approval: str
    answer: Decision
    box: str = ""
    secret: SecretAnswer | None = None
    """The answer to a question that asks for a secret. With none, it is declined."""


class ListChildren(Request[list[ChildInfo]], tag="list_children"):
    """Get a chat's sub-agents, oldest first. `ChatChanged` names the chat when they change."""

    box: str = ""


class SteerChild(WriteRequest[None], tag="steer_child"):
    """Send a sub-agent a person's message, which wakes it if it has ended. This does not wait."""

    child: str
    text: str
    box: str = ""


class CancelChild(WriteRequest[None], tag="cancel_child"):
    child: str
    box: str = ""


class SetMcpServers(WriteRequest[list[str]], tag="set_mcp_servers"):
    """Give one chat these servers, besides those of the settings, and learn which failed."""

    box: str = ""
    folder: str = ""
    """Where they run."""
    servers: dict[str, dict[str, Any]] = {}


class DeliverMail(WriteRequest[None], tag="deliver_mail"):
    """Put a message in the inbox of one of this document's chats. This waits for no turn."""

    message: MailMessage


class TryModel(WriteRequest[str], tag="try_model"):
    """Send a model a greeting, and get its reply."""

    model: Model
    silence: Seconds = 30


class ListTools(Request[list[ToolInfo]], tag="list_tools"):
    """Get the document's tools that another agent may call."""


class CallTool(WriteRequest[CallToolResult], tag="call_tool"):
    tool: str
    arguments: dict[str, Any] = {}
    yes: bool = False
    """Approve the call. Otherwise, if it needs approval, an app that is watching is asked."""


class WarmUp(Request[None], tag="warm_up"):
    """Start to load the model library, because a request to a model is likely to follow."""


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
    """Write a lens, offline if `models` is empty. The job outlives the connection."""

    job: str
    """An id that the client chooses, to recognise the job's progress and to cancel it."""
    order: LensRequest
    models: Models = field(default_factory=Models)
    allowed: list[str] = []
    """The remote providers and servers that the person has agreed may have archive text."""


class Recall(WriteRequest[RecallResult], tag="recall"):
    """Answer a question from the archive. `job` and `allowed` are as in `WriteLens`."""

    job: str
    question: str
    models: Models
    allowed: list[str] = []
    team: bool = False
    """Answer from the team's archive instead."""


class CancelJob(WriteRequest[None], tag="cancel_job"):
    job: str


class ChatChanged(Message, tag="chat_changed"):
    """Says which chats have changed. The client gets the changes with `ReadChat`."""

    chats: list[str]
    asking: dict[str, str] = {}
    """The title of each chat that waits for an approval, by its key."""
    ended: dict[str, TurnEnd] = {}
    """How each chat's latest attended turn ended, by the chat's key."""


class ShowBox(Message, tag="show_box"):
    """Asks an app to open a box, by its id, at a line that counts from 1."""

    box: str
    name: str
    line: int


class Progress(Message, tag="progress"):
    job: str
    text: str


ArchiveRequest = EstimateLens | WriteLens | Recall | CancelJob
ChildRequest = ListChildren | SteerChild | CancelChild
ChatRequest = (
    ReadVocabulary | ReadChat | Say | StopTurn | Approve | SetMcpServers | TryModel
    | ListTools | CallTool | WarmUp | BeginEvidence | ReadEvidence | ArchiveRequest
    | EditorRequest | DeliverMail | SearchRequest | ReviewTools | ChildRequest
)  # fmt: skip
