"""The one model that every source is read into. Times are Unix seconds, or 0 if unknown."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from fieldterm.chatlog.host_paths import host_of

Kind = Literal[
    "user", "reply", "thinking", "tool", "summary",
    "context", "status", "build", "failure", "queued",
]  # fmt: skip

Family = Literal[
    "notes", "recipes", "editing", "builds", "looking", "agents",
    "web", "reading", "computing", "tooling", "other",
]  # fmt: skip
"""What sort of work a tool does, whichever program it belongs to."""

Cancelled = Literal["", "refused", "stopped"]
"""Why a call did not succeed, if it was not allowed to run or to finish."""

# Image, Call, Tool and Usage are stored as arrays: add fields at the end, with a default.


class Image(Struct, array_like=True, frozen=True, gc=False):
    """A reference to an image in a block."""

    key: str = ""
    """The key of the archive's copy of the bytes, or "" if it has none."""
    media_type: str = ""
    caption: str = ""
    file: str = ""
    """For an image that was too large to copy: its file, or the zip that holds it as `member`."""
    member: str = ""


class Call(Struct, array_like=True, frozen=True, gc=False):
    """One call made inside a tool program."""

    name: str
    family: Family = "other"
    failed: bool = False
    gist: str = ""
    cancelled: Cancelled = ""


class Tool(Struct, array_like=True, gc=False):
    """What is known about a tool block without reading its text."""

    name: str
    family: Family = "other"
    gist: str = ""
    """The argument that best says what the call did, on one short line."""
    failed: bool = False
    ms: int = 0
    layout: tuple[tuple[str, int], ...] = ()
    """The name and length of each argument in the block's text. See `tool_text`."""
    child: str = ""
    """The id of the sub-agent chat that this call started."""
    changed: tuple[str, ...] = ()
    """The files or boxes that the call wrote to."""
    calls: tuple[Call, ...] = ()
    details: bytes = b""
    """What the log adds about the call's work. Only `sources.work` reads it."""
    cancelled: Cancelled = ""
    started: float = 0.0
    """When the call began, if the source logs that apart from the time of its message."""


class RequestSummary(Struct, frozen=True, gc=False):
    """What a model was sent for one response, and how long it took. Only our agent logs this."""

    messages: int = 0
    tools: int = 0
    ms: int = 0


class Usage(Struct, array_like=True, gc=False):
    """The tokens of one model response. `input` does not include the cached ones."""

    key: str = ""
    """The same for every copy of one response, in any chat, so that it is counted once."""
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float = 0.0
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour, which costs more."""
    request: RequestSummary | None = None


class Block(Struct, gc=False):
    """One piece of a chat that has an address: a request, a reply, a tool call and so on."""

    kind: Kind
    body: str = ""
    """Read `text` instead of this, which is empty in a stored tool block that is loaded lazily."""
    tool: Tool | None = None
    images: tuple[Image, ...] = ()
    dropped: bool = False
    """True if the source no longer has this block, and only the archive does."""
    address: str = ""
    """Set by the chat that holds the block."""
    fetch: Callable[[int], str] | None = None
    """If set, `fetch(fetch_at)` loads the text, and `fetch_size` is its length."""
    fetch_at: int = 0
    fetch_size: int = 0

    @property
    def text(self) -> str:
        return self.body if self.fetch is None else self.fetch(self.fetch_at)

    @property
    def size(self) -> int:
        """The length of `text`, without loading it."""
        return len(self.body) if self.fetch is None else self.fetch_size

    @property
    def failed(self) -> bool:
        if self.tool is None:
            return self.kind == "failure"
        return self.tool.failed or any(call.failed for call in self.tool.calls)


class Node(Struct, gc=False):
    """One message in a chat's tree."""

    id: str
    parent: str | None
    blocks: list[Block]
    time: float = 0.0
    model: str = ""
    usage: Usage | None = None
    label: str = ""
    """The name of the fork that starts here, if the source names forks."""
    provisional: bool = False
    """True if the source has not yet given this text a lasting id, so the node may be replaced."""


class ChatInfo(Struct, kw_only=True):
    """A chat without its nodes."""

    # Given by the reader.
    id: str
    source: str
    source_id: str
    name: str
    aliases: tuple[str, ...] = ()
    title: str = ""
    """If this is empty, the archive uses the first request."""
    project: str = ""
    folder: str = ""
    """The working directory of the agent, if it had one."""
    parent: str = ""
    """For a sub-agent, the id of the chat that started it."""
    head: str | None = None
    created: float = 0.0
    updated: float = 0.0
    forked: bool = False
    """True if the source says that this chat began as a copy of another."""
    order: str = ""
    """The chat's sort key in a series, for a source that does not order its chats by time."""
    id_is_local: bool = False
    """True if unrelated chats elsewhere may have the same `id`. The archive keeps them apart."""
    git_branches: tuple[str, ...] = ()
    """The git branches that the log names outside its tool calls, in order of first use."""
    git_remotes: tuple[str, ...] = ()
    """Likewise the remotes, each as `host/owner/name`."""
    git_commits: tuple[str, ...] = ()
    """Likewise the hashes of commits, such as the one that the chat started on."""

    # Filled in by the archive; counts are over all branches.
    path: str = ""
    source_gone: bool = False
    revision: int = 0
    blocks: int = 0
    chars: int = 0
    user_turns: int = 0
    branches: int = 0
    tool_calls: int = 0
    failures: int = 0
    input_tokens: int = 0
    """This includes cached tokens."""
    output_tokens: int = 0
    project_names: tuple[str, ...] = ()
    """Every name that the chat's project has had. The archive sets `project` to the present one."""
    root: str = ""
    """The top folder of the checkout that holds `folder`, as far as that is known."""
    person: str = ""
    """In a team's archive, the member who pushed the chat."""

    # Set by the user, who can also change `title`.
    starred: bool = False
    tags: tuple[str, ...] = ()

    @property
    def labelled_title(self) -> str:
        """The title with its star and its tags."""
        star = "★ " if self.starred else ""
        tags = "".join(f" #{tag}" for tag in self.tags)
        return f"{star}{self.title}{tags}"

    @property
    def project_aliases(self) -> tuple[str, ...]:
        """The chat's name under each name that its project has had."""
        prefix, slash, rest = self.name.partition("/")
        if not slash or prefix not in self.project_names:
            return ()
        return tuple(f"{project}/{rest}" for project in self.project_names)

    @property
    def host(self) -> str:
        """The machine that the chat was pulled from, or "" for this one."""
        return host_of(self.path)
