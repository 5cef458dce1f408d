"""The types that clients exchange with a chat. Their encoded keys are part of the protocol."""

from typing import Literal

from msgspec import Struct, field

from fieldterm.agent.repo.scope import Scope
from fieldterm.chatlog.sources.own.diffs import Diff
from fieldterm.chatlog.sources.own.records import Ending
from fieldterm.settings import ApprovalMode, LoadMode

WaitsFor = Literal["", "model", "summary"]
MODES: dict[ApprovalMode, str] = {
    "default": "asks before code, files and the network",
    "always-ask": "asks before every call, even a read",
    "write": "asks before every edit and run; reads are free",
    "yolo": "asks only before a critical command",
    "unattended": "never asks, and refuses a critical command",
}
COMMANDS = {
    "/new": "start afresh; what was said stays as a branch",
    "/clear": "the same as /new",
    "/rewind": "[N]  go back to before request N, or the last one",
    "/edit": "N TEXT  rewind to before request N, and send TEXT in its place",
    "/branches": "list the branches",
    "/branch": "N|NAME  switch to a branch",
    "/fork": "NAME  start a named branch here",
    "/continue": "CHAT ADDRESS  start a branch from a block of any archived chat",
    "/undo-edits": "undo the edits to boxes and files of the turns that you rewound",
    "/states": "list the states that follow the branch, and those that were set aside",
    "/restore": "[ID|boxes|files]  put back this branch's states, boxes or files",
    "/repo": "[DIR|off]  show or choose the repository that the agent works in",
    "/prune": "[apply]  find, or remove, states that only abandoned turns need",
    "/stop-waiting": "stop waiting for builds, which go on",
    "/jobs": "[ID|cancel ID]  list the background jobs, show one, or end one",
    "/agents": "[ID|send ID TEXT|cancel [ID]]  list, show, steer or cancel the sub-agents",
    "/schedule": "[ID|cancel ID|adopt ID]  list, show or cancel the scheduled messages",
    "/mail": "[all|CHAT TEXT]  list the other chats, or send one a message",
    "/context": "list the parts of the instructions, their sizes, and the tools",
    "/compact": "[TEXT]  summarise the older messages now, keeping TEXT in mind",
    "/zoom": "[N]  list the latest summary's points, or show what point N cites",
    "/summarise": "[N]  give the agent a summary of branch N, or of the one you left",
    "/notes": "show the scratchpad and the checklist",
    "/memory": "[add TEXT|suggest|…]  list or change what the agent remembers",
    "/usage": "show this document's tokens, cost and time",
    "/approvals": "[reset|revoke N]  show, or forget, what needs no approval",
    "/redact": "[LAYER|block] [on|off]  show or switch the redaction of secrets",
    "/mode": "[MODE]  show or choose what the agent asks about",
    "/tools": "[on|off NAME|mode MODE|reset]  list the tools, or switch them for this chat",
    "/test-tools": "[NAME]  run the tests that boxes declare for their tools",
    "/skills": "[reload|import NAME]  list the skills, or copy one to your own folder",
    "/mcp": "show the MCP servers, and whether they are connected",
    "/trust": "[NAME|revoke]  see and allow what the checkout's files would run",
    "/sandbox": "[NAME|reset|reload]  list the sandbox profiles, or switch to one",
    "/fast": "TEXT  send TEXT to the fast model",
    "/role": "[NAME TEXT]  list each role's models, or send TEXT to a role",
    "/help": "list the commands",
}


class Permissions(Struct, omit_defaults=True):
    """What a turn may do without an answer from a person."""

    attended: bool = False
    """A person can be asked. Otherwise any call that needs approval is refused."""
    yes: bool = False
    """Approve every call. This is not consent to send archive text."""
    allow_remote: bool = False
    """Archive text may go to a model that is not on this machine."""
    rounds: int = 24
    """How many times the model may respond in one turn."""
    withheld: list[str] = []
    """Names or globs of tools that the turn is not offered, and cannot call."""
    reasoning_effort: str = ""
    """As litellm names it: `none`, `low`, `medium` or `high`. Empty leaves it to the model."""
    scope: Scope | None = None
    """The checkout that the turn may work on. With none, it has no tools for files or commands."""
    tools: dict[str, bool] = {}
    """Tools to turn on or off, by name or glob, over every setting. The last that matches wins."""
    load_tools: LoadMode | None = None
    """Which tools the model is shown from the start, over every setting."""
    mode: ApprovalMode | None = None
    """What is asked about. With none, the chat's `/mode` or the settings decide."""
    system_prompt: str | None = None
    """It replaces the prompt `agent`, over the settings."""


class Approval(Struct):
    """A question that waits for the person's `Decision`."""

    id: str
    question: str
    detail: str
    """The code or the arguments to be approved. This text is untrusted."""
    diffs: list[Diff] = []
    """The agent's edits that would run for the first time."""
    can_undo: bool = False
    always: str = ""
    """What the answer `always` would allow from now on. Empty if that is not on offer."""
    is_critical: bool = False
    """The command could do great harm. A yes must come from a key, and not from speech."""
    is_once_only: bool = False
    """No answer is remembered."""
    secret: str = ""
    """The name of the secret that is asked for, if this is no call to approve."""


class AgentStatus(Struct, omit_defaults=True):
    """What a conversation is doing now."""

    activity: str = field(default="", name="doing")
    """This is empty between turns."""
    until: float = 0.0
    """When the wait before the next try ends, in Unix seconds."""
    approval: Approval | None = None
    awaiting: bool = False
    """A turn will begin by itself when some builds have ended."""
    since: float = 0.0
    """When the activity began, in Unix seconds, moved on by any time that a person took."""
    behind: str = ""
    """What keeps the agent's call from running: the name of a box, or "the kernel"."""
    jobs: int = 0
    """How many of the chat's background jobs are running."""
    scheduled: int = 0
    """How many messages the chat has scheduled that are yet to be sent."""
    children: int = 0
    """How many of the chat's sub-agents are working."""
    mode: ApprovalMode | None = None
    """The chat's approval mode, unless the settings decide it."""
    waits_for: WaitsFor = ""
    """For programs: whether the activity is a round's request to the model, or a summary."""


class TurnEnd(Struct):
    """How the latest turn that a person attended has ended."""

    time: float
    ending: Ending
    is_read: bool = False
    """Whether a client has read the chat since."""
    title: str = ""


class CallSummary(Struct, omit_defaults=True):
    tool: str
    ok: bool
    calls: "list[CallSummary]" = []
    """The calls that it made, if it is a program."""


class TurnResult(Struct):
    """The outcome of a turn or of a slash command."""

    chat: str
    reply: str
    rounds: int = 0
    tool_calls: list[CallSummary] = []
    ending: Ending | Literal["command"] = "command"
    problem: str = ""
    """Why the turn did not finish."""
    choices: list[str] = []
    """Answers to the agent's question, or commands that are on offer."""
    draft: str = ""
    """The request that was rewound, to be edited and sent again."""
    model: str = ""
    span: str = ""
    """The turn's blocks, as a range of addresses."""
    error_kind: str = field(default="", name="trouble")
    """The kind of a model's failure, as in the ledger."""
    left_machine: bool = False
    """Archive text went to a model that is not on this machine."""
    cut_short: bool = False
    """The last response ended at the limit on its tokens."""
