"""What a source's reader is given and what it hands back."""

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
    """What was added to a file changes how its earlier part reads, so it must be read again."""


@dataclass(slots=True)
class Part:
    """A chat, or some of a long one's nodes. The `info` of its last part is the one that counts."""

    info: ChatInfo
    nodes: list[Node]
    more: bool = False


@dataclass(frozen=True, slots=True)
class FoundLens:
    """A lens that the source's own program wrote."""

    folder: str
    name: str
    markup: str
    record: str = ""


@dataclass(slots=True)
class Reading:
    """One pass over one file."""

    path: Path
    store_blob: Callable[[str, bytes], None]
    report_bytes: Callable[[int], None] = lambda done: None
    """Says how far into the file the reader is, for the progress bar."""
    offset: int = 0
    """Above 0, the file has only grown and an earlier pass stopped here, leaving `state`.

    A reader of append-only logs sets both when it ends. Other readers leave them alone.
    """
    state: bytes = b""
    skipped: list[str] = field(default_factory=list)
    """What was damaged and left out, each with its place: `line 7: not JSON`."""
    unknown: Counter[str] = field(default_factory=Counter)
    """Record and block types that the reader does not know."""
    companions: list[Path] = field(default_factory=list)
    """Other files and folders, present or not, whose change means reading this file again."""
    lenses: list[FoundLens] = field(default_factory=list)
    title_hints: dict[str, str] = field(default_factory=dict)
    """Titles for whichever chat in this folder has the key among its `marks`."""
    marks: dict[str, list[str]] = field(default_factory=dict)
    """By chat id, the `short_id`s that a title hint may name."""
    hints_beside: Path | None = None
    """A file whose folder stands in for this one's, for `title_hints` and `marks`."""

    def keep_image(self, data: bytes, media_type: str, caption: str = "") -> Image:
        key = sha256(data).hexdigest()[:32]
        self.store_blob(key, data)
        return Image(key, media_type, caption)


class Reader(ABC):
    name: str
    """The `source` of its chats."""
    version: int = 1
    """Raise it when the same file would now be read differently, and its files are read again."""
    places: tuple[Place, ...] = ()
    """Where its program keeps chats. Every file under these is looked at."""
    claims_loosely = False
    """It may claim another format's file, so it is asked after the others."""

    def is_side_file(self, path: Path, head: bytes) -> bool:
        """Whether a file that nobody claims is its program's, and so not worth reporting."""
        return False

    def resume_command(self, chat: ChatInfo) -> list[str]:
        """What continues the chat in its own program, when run in `chat.folder`. Empty if none."""
        return []

    @abstractmethod
    def claims(self, path: Path, head: bytes) -> bool:
        """Whether the file is of this format, given its first 64 KB as UTF-8 with no BOM."""

    @abstractmethod
    def read(self, reading: Reading) -> Iterator[Part]:
        """Yield the file's chats, in bounded memory. No text may hold a lone surrogate."""
