"""The plain structs that are written to a `Store` and read from it."""

from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.store.counts import Activity, ChatCounts
from fieldterm.chatlog.store.index_entries import IndexEntry

if TYPE_CHECKING:  # A search needs none of these, and importing them would slow it.
    from fieldterm.chatlog.sources.reader import FoundLens
    from fieldterm.chatlog.store.outline import OutlineChange
    from fieldterm.chatlog.store.work_records import ChunkWork, Evidence

WORK = "work"
"""The name under which a chat waits to have its edits, commits and evidence derived again."""
TURNS = "turns"
"""The name under which a chat waits to have its turns indexed again."""
POSTPONED_WORK = "postponed work"
POSTPONED_TURNS = "postponed turns"
"""The names under which a new chat waits for its work and its turns, after a quick run."""
Depth = Literal["prose", "work", "detail"]
"""How much is made from a chunk as it is stored. Each includes those before it, and "work" also
includes turns. The rest is queued."""


class PackedChunk(Struct, frozen=True):
    """The two compressed parts of a chunk (see `chunks`)."""

    nodes: bytes
    tools: bytes

    @property
    def size(self) -> int:
        return len(self.nodes) + len(self.tools)


class TurnEntry(Struct, gc=False):
    """A turn that is ready to be stored. `turn_records` explains its content."""

    position: int
    time: float
    fingerprint: int
    """A fork's copy of the turn has the same one."""
    packed: bytes
    terms_by_impact: list[str]


class ChunkChange(Struct):
    """A new or rewritten chunk of a chat."""

    number: int
    time: float
    packed: PackedChunk
    prose: list[IndexEntry]
    """Its entries for the prose index."""
    work: "ChunkWork"
    turns: list[TurnEntry]
    detail: list[IndexEntry] | None = None
    """Its entries for the detail index. With None, the chunk joins the backlog."""


class ChatDescription(Struct, kw_only=True):
    """The facts about a chat that come from its source. `ChatInfo` explains them."""

    source: str
    source_id: str
    name: str
    aliases: tuple[str, ...]
    title: str | None
    """None leaves the stored title as it is."""
    project: str
    folder: str
    parent: str
    head: str | None
    forked: bool
    order: str
    path: str


class ChatChange(Struct):
    """An update to one chat. A field that is None leaves the stored value as it is.

    Its chunks are packed beforehand, so that a writer holds the database only briefly.
    """

    id: str
    revision: int
    """The stored revision that this change was made against, or 0 for a new chat."""
    chunks: list[ChunkChange] = []
    image_keys: set[str] = set()
    description: ChatDescription | None = None
    counts: ChatCounts | None = None
    """A long chat is written in several changes, and only the last has its counts."""
    outline: "OutlineChange | None" = None
    """Without this, a change to the chunks, the description or the counts removes the outline."""
    created: float | None = None
    updated: float | None = None
    dropped_nodes: list[str] | None = None
    """The ids of the nodes that the source no longer has."""
    hinted_title: str | None = None
    evidence: "set[Evidence]" = set()
    """What the source says about the repository outside any block. It is added to the rest."""
    outdates_work: bool = False
    """The chat's folder has changed, so the paths in the work of its other chunks are wrong."""
    postpones_work: bool = False
    """Its chunks come without their work and turns. Only a local archive is given such a change."""


class ChatActivity(Struct):
    """One chat's contribution to the statistics."""

    id: str
    project: str
    parent: str
    user_turns: int
    activity: Activity
    person: str = ""


class Totals(Struct):
    """The size of the whole archive."""

    chats: int
    sub_agents: int
    blocks: int


class ForgottenChat(Struct):
    """The record of a removed chat, which keeps it from being indexed again."""

    id: str
    path: str
    fingerprint: str
    """Identifies the chat by its first block, in case its id changes when its file moves."""
    title_marks: bytes = b""
    """The marks whose title hints must be ignored, as the store packed them."""


class ResumePoint(Struct):
    """Where the reading of an append-only log stopped."""

    offset: int
    checksum: int
    """Covers the bytes before `offset`, to show whether they have changed."""
    state: bytes
    """The reader's own state, compressed."""


class IndexedFile(Struct, kw_only=True):
    """The outcome of reading one source file. `sources.reader.Reading` explains most fields."""

    path: str
    signature: str
    reader: str
    companions: dict[str, str]
    """The signature of each companion, by its path."""
    skipped: list[str]
    unknown: dict[str, int]
    resume_point: ResumePoint | None
    chats: set[str]
    has_all_chats: bool
    """Whether `chats` is complete, so that any other chat is no longer in the file."""
    lenses: "list[FoundLens]"
    hints_folder: str
    """The folder within which `title_hints` are matched with `marks`."""
    marks: dict[str, list[str]]
    title_hints: dict[str, str]


class EarlierReading(Struct):
    """All that is needed to continue reading a log that has grown."""

    resume_point: ResumePoint
    skipped: list[str]
    unknown: dict[str, int]


class FileSignatures(Struct):
    """The signatures that files had when they were last read. Both fields are by a file's path."""

    files: dict[str, str]
    companions: dict[str, dict[str, str]]
    """Files that have no companions are left out."""


class FolderListing(Struct, array_like=True):
    """The state of a folder at a time when none of its files needed to be read."""

    files: list[str]
    folders: list[str]
    checksum: int
    """Covers the size and the times of the folder and of each of its files."""
    companions: dict[str, str] = {}
    """The signatures of the files' companions by path, apart from those that are in `files`."""


class BacklogChunk(Struct, frozen=True):
    """A chunk whose blocks are not yet in the detail index."""

    key: int
    packed: PackedChunk


class BlockLocation(Struct):
    """A block, given by its chat, the number of its chunk, and its position in that chunk."""

    chat: str
    chunk: int
    position: int


class IndexedBlock(Struct):
    """A block that a search found, with the facts that its hit needs."""

    block: Block
    time: float
    """The time of its node, or 0 if the source gives none."""
    chunk: int
    chat_id: str
    chat_name: str
    chat_title: str
    chat_updated: float
    chat_forked: bool
    chat_person: str = ""
