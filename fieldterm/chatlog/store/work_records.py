"""The structs in which the store keeps what chats did: edits, commits, evidence and links."""

import zlib

from msgspec import Struct

Evidence = tuple[str, str]
"""A fact about a chat's repository, as a kind and a value, such as `("branch", "main")`."""


class StoredEdit(Struct, gc=False):
    """A successful change to one file, on any branch of a chat."""

    chat: str
    address: str
    time: float
    """The time of its node, or 0 if the source gives none."""
    path: str
    """The file's path within its repository, as far as the chat shows where that begins.

    A file outside the chat's folder has its full path here too.
    """
    added: tuple[int, ...]
    """The `line_hash` of each line that it added, in order."""
    removed: tuple[int, ...]
    full_path: str = ""
    """The absolute path, if the chat's folder is known."""
    position: int = 0
    """The position of its block in its chunk."""


class StoredCommit(Struct, gc=False):
    """A commit that a chat made."""

    chat: str
    address: str
    time: float
    hash: str
    """As git printed it, which is usually abbreviated. Empty if it printed none."""
    subject: str
    position: int = 0


class ChangedFile(Struct, gc=False):
    """The sum of one chat's edits to one file."""

    chat: str
    path: str
    edits: int
    added: int
    removed: int
    last_time: float
    first_address: str


class EditedFile(Struct, gc=False):
    """A chat's first edit to a file, with what is needed to place the file in its repository."""

    chat: str
    parent: str
    folder: str
    full_path: str
    address: str
    time: float


class StoredLink(Struct, gc=False):
    """A block that links its chat to another. `sources.links` explains kinds and keys."""

    chat: str
    address: str
    kind: str
    key: str


class ChunkWork(Struct):
    """All that was done in one chunk of a chat."""

    edits: list[StoredEdit] = []
    commits: list[StoredCommit] = []
    evidence: set[Evidence] = set()
    links: list[StoredLink] = []


def line_hash(line: str) -> int:
    """A hash that ignores white space. A blank line's is 0.

    Hashes are stored, so a change here needs a new version of "work" in `indexing.derivations`.
    """
    return zlib.crc32("".join(line.split()).encode(errors="replace"))


def file_name(path: str) -> str:
    """The last part of a path, by which edits are looked up."""
    return path.rpartition("/")[2]
