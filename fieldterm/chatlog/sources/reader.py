"""The interface between a reader of one chat format and the indexer."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from fieldterm.chatlog.model import ChatInfo, Image, Node
from fieldterm.chatlog.sources.places import Place
from fieldterm.errors import FieldtermError


class SourceError(FieldtermError):
    """The rest of this file cannot be read. What was yielded before it is kept."""


class CannotResumeError(Exception):
    """Raised when reading cannot continue from `Reading.offset`, so it must start again."""


@dataclass(slots=True)
class Part:
    """A chat, or some of the nodes of a long one. The archive keeps the `info` of the last part."""

    info: ChatInfo
    nodes: list[Node]
    more: bool = False
    """True if further parts of this chat follow."""


@dataclass(frozen=True, slots=True)
class FoundLens:
    """A lens that the source's own program wrote, found beside its chats."""

    folder: str
    name: str
    markup: str
    record: str = ""


@dataclass(slots=True)
class Reading:
    """One pass over one file: what the reader is given, and what it reports besides chats."""

    path: Path
    store_blob: Callable[[str, bytes], None]
    report_bytes: Callable[[int], None] = lambda done: None
    """Called with the number of bytes read so far, for the progress bar."""
    offset: int = 0
    """Where an earlier pass stopped, if the file has only grown since then. Otherwise 0.

    A reader of append-only logs sets this and `state` when it ends. Other readers leave both alone.
    """
    state: bytes = b""
    """Whatever the reader needs in order to continue from `offset`."""
    skipped: list[str] = field(default_factory=list)
    """A message for each damaged item that was left out, such as `line 7: not JSON`."""
    unknown: Counter[str] = field(default_factory=Counter)
    """A count of each record or block type that the reader does not know."""
    companions: list[Path] = field(default_factory=list)
    """Other files and folders, present or not. When one changes, this file is read again."""
    lenses: list[FoundLens] = field(default_factory=list)
    title_hints: dict[str, str] = field(default_factory=dict)
    """Titles by key. Each goes to the chat in this folder that has the key among its `marks`."""
    marks: dict[str, list[str]] = field(default_factory=dict)
    """For each chat id, the keys (made by `short_id`) by which a title hint may name that chat."""
    hints_beside: Path | None = None
    """If set, `title_hints` and `marks` belong to this file's folder instead of to `path`'s."""

    def keep_image(self, data: bytes, media_type: str, caption: str = "") -> Image:
        """Store a copy of an image in the archive, and return a reference to it."""
        key = sha256(data).hexdigest()[:32]
        self.store_blob(key, data)
        return Image(key, media_type, caption)


class Reader(ABC):
    """Recognises and reads the files of one chat format."""

    name: str
    """The `source` of its chats."""
    version: int = 1
    """Raise this when the same file would be read differently. Its files are then read again."""
    places: tuple[Place, ...] = ()
    """Where the program keeps its chats. Every file under these is looked at."""
    project_files: tuple[str, ...] = ()
    """The names of logs that the program keeps in a project's own folder."""
    claims_loosely = False
    """True if it might claim another format's file, so that the other readers are asked first."""
    start_command: tuple[str, ...] = ()
    """The command that starts a new chat, if the first message can be its last argument."""

    def is_side_file(self, path: Path, head: bytes) -> bool:
        """Whether an unclaimed file belongs to this program, and so need not be reported."""
        return False

    def resume_command(self, chat: ChatInfo) -> list[str]:
        """Return the command that continues the chat when run in `chat.folder`, or [] if none."""
        return []

    @abstractmethod
    def claims(self, path: Path, head: bytes) -> bool:
        """Whether the file is of this format, given its first 64 KB as UTF-8 with no BOM."""

    @abstractmethod
    def read(self, reading: Reading) -> Iterator[Part]:
        """Yield the file's chats, in bounded memory. No text may hold a lone surrogate."""
