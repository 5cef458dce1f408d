"""The storage interface: everything that the archive needs from a database.

Methods take and return plain structs, in batches where speed matters, and raise `StoreError`.
A method that writes is atomic; `Store.transaction` makes several of them atomic together.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store.counts import Activity
from fieldterm.chatlog.store.errors import StoreError
from fieldterm.chatlog.store.index_entries import IndexEntry, Tier
from fieldterm.chatlog.store.queries import ChatFilter, Match, TextQuery
from fieldterm.chatlog.store.records import (
    BacklogChunk,
    BlockLocation,
    ChatActivity,
    ChatChange,
    EarlierReading,
    FileSignatures,
    FolderListing,
    ForgottenChat,
    IndexedBlock,
    IndexedFile,
    PackedChunk,
    Totals,
)
from fieldterm.errors import FieldtermError

if TYPE_CHECKING:
    from fieldterm.chatlog.sources.reader import FoundLens
    from fieldterm.chatlog.store.lens_interface import LensStore
    from fieldterm.chatlog.store.outline import Outline
    from fieldterm.chatlog.store.project_interface import ProjectStore
    from fieldterm.chatlog.store.turn_interface import TurnIndex
    from fieldterm.chatlog.store.work_interface import WorkStore


class ChatStore(ABC):
    """The chats, with their chunks and images. Lists of chats are newest first."""

    includes_placements = False
    """Whether chats come with their placements, to save asking a server for them."""
    keeps_outlines = False
    """Whether it stores the outlines that it is given. If not, every chat is read whole."""

    @abstractmethod
    def get(self, chat_id: str) -> ChatInfo | None:
        """The chat with exactly this id."""

    @abstractmethod
    def newest(self, *, sub_agents: bool, limit: int | None = None) -> list[ChatInfo]:
        """The chats that have blocks."""

    @abstractmethod
    def all(self) -> list[ChatInfo]:
        """Every chat and sub-agent, even one that has no blocks."""

    @abstractmethod
    def children_of(self, chat_id: str) -> list[ChatInfo]:
        """The sub-agents that a chat started, even one that has no blocks."""

    @abstractmethod
    def with_name_containing(self, text: str) -> list[ChatInfo]:
        """The chats that have blocks and may have this text in an id, a name or an alias."""

    @abstractmethod
    def ids_matching(self, chats: ChatFilter) -> list[str]:
        """The ids of the chats that pass the filter."""

    @abstractmethod
    def is_empty(self) -> bool:
        """Whether no chat is stored."""

    @abstractmethod
    def totals(self) -> Totals:
        """Count the chats that have blocks, and those blocks."""

    @abstractmethod
    def folders(self) -> list[str]:
        """Every folder in which a chat was held, once each."""

    @abstractmethod
    def recent_projects(self, limit: int) -> list[str]:
        """The names of the projects, most recently used first."""

    @abstractmethod
    def activity(self, chat_id: str | None = None) -> list[ChatActivity]:
        """The activity of every chat, or of one chat and the sub-agents below it at any depth."""

    @abstractmethod
    def source_paths(self, chat_ids: Sequence[str]) -> dict[str, str]:
        """The source file of each of these chats that is stored or was forgotten."""

    @abstractmethod
    def dropped_nodes(self, chat_id: str) -> list[str]:
        """The ids of the chat's nodes that its source no longer has."""

    @abstractmethod
    def chunk_numbers(self, chat_id: str) -> list[int]:
        """The numbers of a chat's chunks, in order."""

    @abstractmethod
    def chunk(self, chat_id: str, number: int) -> PackedChunk | None:
        """One chunk, with its tool text."""

    @abstractmethod
    def chunk_nodes(self, chat_id: str, number: int) -> bytes | None:
        """The packed nodes of one chunk, without its tool text."""

    @abstractmethod
    def all_chunk_nodes(self, chat_id: str) -> Iterator[tuple[int, bytes]]:
        """The number and the packed nodes of each chunk of a chat, in order."""

    def all_chunk_tools(self, chat_id: str) -> dict[int, bytes]:
        """The packed tool text of each chunk of a chat, by the chunk's number."""
        found = {number: self.chunk(chat_id, number) for number in self.chunk_numbers(chat_id)}
        return {number: chunk.tools for number, chunk in found.items() if chunk}

    def outline(self, chat_id: str) -> "Outline | None":
        """The outline of a long chat, if it has one."""
        return None

    def node_chunks(self, chat_id: str, node_ids: Sequence[str]) -> dict[str, int]:
        """For a chat that has an outline, the number of the chunk of each node that it has."""
        return {}

    def has_exact_activity(self, chat_id: str) -> bool:
        """Whether an unreconciled chat is known to have gained nothing that another chat shares."""
        return False

    @abstractmethod
    def image(self, key: str) -> bytes | None:
        """The bytes of a stored image."""

    @abstractmethod
    def write(
        self, changes: Sequence[ChatChange], read_image: Callable[[str], bytes | None]
    ) -> None:
        """Apply the changes, index their prose, turns and work, and add them to the backlog.

        A change with counts leaves its chat unreconciled. Raises ConflictError if a chat is no
        longer at the revision that its change was made against.
        """

    @abstractmethod
    def restore_images(self, images: Iterable[tuple[str, bytes]]) -> int:
        """Store the images, given with their keys, that some chat shows. Returns how many."""

    @abstractmethod
    def unreconciled(self) -> list[str]:
        """The ids of the chats that changed since `mark_reconciled` was last called."""

    @abstractmethod
    def sharing_history_with(self, chat_id: str) -> list[str]:
        """The ids of a chat and of those that share a turn with it, likeliest original first."""

    @abstractmethod
    def set_activity(self, by_chat: Mapping[str, Activity]) -> None:
        """Replace the activity and the token totals of these chats."""

    @abstractmethod
    def apply_title_hints(self) -> None:
        """Give each unreconciled chat the title that a hint has for the last of its marks."""

    @abstractmethod
    def mark_reconciled(self) -> None:
        """Empty the list of unreconciled chats."""

    @abstractmethod
    def forget(self, chats: Sequence[ForgottenChat]) -> None:
        """Remove the chats, and all that only they use, and record them as forgotten."""

    @abstractmethod
    def restore_forgotten(self, chats: Sequence[ForgottenChat]) -> None:
        """Record chats as forgotten, as another database had them."""

    @abstractmethod
    def forgotten_fingerprints(self) -> dict[str, str]:
        """The fingerprint of each forgotten chat, by its id."""


class FileStore(ABC):
    """The record of which source files were read, and of what was found in them."""

    @abstractmethod
    def roots(self) -> list[str]:
        """The paths that were given to `index`, in that order."""

    @abstractmethod
    def add_roots(self, paths: Sequence[str]) -> list[str]:
        """Remember these paths. Returns the ones that are new."""

    @abstractmethod
    def remove_roots(self, paths: Sequence[str]) -> None:
        """Stop remembering these paths. Their chats stay."""

    @abstractmethod
    def is_empty(self) -> bool:
        """Whether no file is recorded."""

    @abstractmethod
    def signatures(self, paths: Sequence[str]) -> FileSignatures:
        """The recorded signatures of these files."""

    @abstractmethod
    def signatures_in(self, folder: str) -> FileSignatures:
        """The same for the files that are directly in a folder, whose path ends in a slash."""

    @abstractmethod
    def folders(self) -> dict[str, FolderListing | None]:
        """Each folder that holds a recorded file, with its listing if one is kept."""

    @abstractmethod
    def write_listing(self, folder: str, listing: FolderListing) -> None:
        """Keep this until the record of a file in the folder changes. A back end may keep none."""

    @abstractmethod
    def earlier_reading(self, path: str, reader: str) -> EarlierReading | None:
        """Where this reader stopped in this file, if it can continue from there."""

    @abstractmethod
    def holds_chat(self, path: str) -> bool:
        """Whether this file is the source of a stored chat."""

    @abstractmethod
    def paths_with_content(self) -> list[str]:
        """The files that hold a lens, or a chat that has blocks."""

    @abstractmethod
    def skipped(self) -> dict[str, list[str]]:
        """The reasons for which parts of files were skipped, by path and in order of path."""

    @abstractmethod
    def unknown_types(self) -> dict[tuple[str, str], int]:
        """How often readers met types that they do not know, by reader and type."""

    @abstractmethod
    def write(self, files: Sequence[IndexedFile]) -> None:
        """Record that these files were read."""

    @abstractmethod
    def remove(self, paths: Sequence[str]) -> None:
        """Record that these files are gone. Their chats and lenses stay."""

    @abstractmethod
    def mark_outdated(self, reader: str) -> None:
        """Have this reader's files read again from the start. "" means files with no reader."""

    @abstractmethod
    def found_lenses(self, folder: str | None = None) -> "list[FoundLens]":
        """The lenses found in source files: all, or those filed under one folder name."""

    @abstractmethod
    def has_found_lenses(self) -> bool:
        """Whether any lens was found in a source file."""

    @abstractmethod
    def found_lenses_checksum(self, start: int) -> int:
        """Continue a CRC-32 over the found lenses and the chat names that they may refer to."""

    @abstractmethod
    def restore_found_lenses(self, lenses: "Sequence[tuple[str, FoundLens]]") -> None:
        """Add lenses, each with the path of its file, unless they are already stored."""


class TextIndex(ABC):
    """The full-text index of each tier (see `index_entries`).

    The backlog is the chunks that are in the prose index but not yet in the detail index. It is
    always empty in a store that indexes both tiers as it writes a chunk.
    """

    is_remote = False
    """Whether each call waits for a server, so that one large call beats several small ones."""

    @abstractmethod
    def matches(
        self,
        tier: Tier,
        query: TextQuery,
        chats: ChatFilter | None,
        *,
        scored: bool,
        window: int | None = None,
    ) -> Iterator[Match]:
        """The matching blocks, newest first and lazily. Unless `scored`, every score is 0.

        Of two keys, the lower belongs to the newer chunk. `window` says how many matches the caller
        will read before it looks at any, so that a server can send that many at a time.
        """

    @abstractmethod
    def work_matches(self, chats: ChatFilter) -> Iterator[tuple[str, int]]:
        """The chat and the key of each edit or commit that the filter names, newest first."""

    @abstractmethod
    def blocks(self, keys: Sequence[int]) -> list[IndexedBlock | None]:
        """The block for each key from `matches`, or None where it no longer exists."""

    def prefetch(self, keys: Sequence[int]) -> None:  # noqa: B027
        """Fetch these `blocks` from a server at once, and keep them until the snapshot ends."""

    @abstractmethod
    def blocks_at(self, locations: Sequence[BlockLocation]) -> list[IndexedBlock | None]:
        """The block at each location, or None where there is none."""

    @abstractmethod
    def estimated_chunks(self) -> int:
        """About how many chunks there are, in constant time."""

    @abstractmethod
    def count_blocks(self, tier: Tier, words: Sequence[str], limit: int) -> list[int]:
        """How many blocks have each word, counting no further than `limit`."""

    @abstractmethod
    def has_common_word(self, tier: Tier, words: Sequence[str], blocks: int) -> bool:
        """Whether any of the words is in more than this many blocks."""

    @abstractmethod
    def completions(self, tier: Tier, prefix: str, limit: int) -> list[str]:
        """The first indexed words, in order, that start with the prefix and are longer."""

    @abstractmethod
    def vocabulary(self, tier: Tier, prefix: str, limit: int) -> Iterator[tuple[str, int]]:
        """The words that start with the prefix, lazily, each with how many blocks have it."""

    @abstractmethod
    def backlog_size(self) -> int:
        """The number of chunks in the backlog."""

    @abstractmethod
    def next_in_backlog(self, max_bytes: int) -> list[BacklogChunk]:
        """The newest chunks of the backlog, up to the first that goes past `max_bytes`."""

    @abstractmethod
    def add_detail(self, chunks: Iterable[tuple[BacklogChunk, list[IndexEntry]]]) -> None:
        """Add each chunk's entries to the detail index, and take the chunk off the backlog."""

    @abstractmethod
    def clear_backlog(self) -> None:
        """Empty the backlog without indexing it."""

    @abstractmethod
    def rebuild(self, on_progress: Callable[[int, int], None]) -> None:
        """Make the prose index again, empty the detail index, and put every chunk in the backlog.

        `on_progress` gets the number of chunks done, and the total.
        """


class DerivationQueue(ABC):
    """The chats that wait to have something derived again, under the name of that thing."""

    @abstractmethod
    def add_all(self, name: str) -> None:
        """Queue every chat, newest first."""

    @abstractmethod
    def size(self, name: str) -> int:
        """How many chats are waiting."""

    @abstractmethod
    def chats(self, name: str, limit: int) -> list[str]:
        """The ids of the first chats that are waiting."""

    @abstractmethod
    def remove(self, name: str, chat_id: str) -> None:
        """Take a chat off the queue."""


class Store(ABC):
    """An open database. It is safe to share between threads."""

    chats: ChatStore
    files: FileStore
    text: TextIndex
    queue: DerivationQueue
    lenses: "LensStore | None" = None
    """Only a team's archive has these."""
    disk_is_full: bool
    """There was no room to open the database for writing, so it can only be read."""
    is_shared: bool = False
    """Other people write to it, so its paths are not this machine's and its rows may be damaged."""

    @property
    @abstractmethod
    def work(self) -> "WorkStore":
        """What the chats did."""

    @property
    @abstractmethod
    def turns(self) -> "TurnIndex":
        """The terms of each turn, by which chats are ranked."""

    @property
    @abstractmethod
    def projects(self) -> "ProjectStore":
        """The working folders, and the projects that they belong to."""

    @abstractmethod
    def close(self) -> None:
        """Close the connections of all threads."""

    @abstractmethod
    def snapshot(self, *, may_end_early: bool = False) -> AbstractContextManager[None]:
        """Make the reads in the block see one moment, whatever is committed meanwhile."""

    def prefetch(self, reads: Iterable[Callable[[], object]], *, last: bool = False) -> None:  # noqa: B027
        """Name reads that may be made later in this snapshot. A local store ignores them.

        A store on a server sends the first statement of each along with its next request. To learn
        that statement it calls the read and interrupts it, so a read must have no other effect.

        With `last`, that request also ends the snapshot on the server, which saves a round trip.
        Any read that was not named then sees the present. Within another snapshot, `last` is
        ignored unless that one was opened with `may_end_early`.
        """

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """Make the writes in the block atomic. Other writers wait until it ends."""

    @abstractmethod
    def notes(self) -> set[str]:
        """The notes: short strings that tell a later run what was done or left unfinished."""

    @abstractmethod
    def set_note(self, note: str, present: bool = True) -> None:
        """Add a note, or remove it. Nothing is written if that would change nothing."""

    @abstractmethod
    def tune_for_bulk_writes(self) -> None:
        """Prepare for this thread to write a great deal."""

    @abstractmethod
    def erase_deleted_data(self) -> bool:
        """Leave no trace of deleted data on disk. Returns False if that is not possible now."""

    @abstractmethod
    def verify(self) -> None:
        """Read the whole database, and raise DamagedArchiveError if it is corrupt."""

    @abstractmethod
    def damaged_copies(self) -> list[Path]:
        """The databases that were set aside as damaged, newest first."""

    @abstractmethod
    def handle_failure(self, error: StoreError) -> FieldtermError:
        """Set the database aside if it is damaged, and return the error to show the user."""
