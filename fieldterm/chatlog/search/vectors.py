"""Locks, counts and removes the archive's vectors. Nothing here needs the model or numpy."""

from contextlib import AbstractContextManager
from pathlib import Path

from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.sqlite.derived import DerivedIndexError, remove_derived
from fieldterm.chatlog.store.sqlite.vector_index import FILE_NAME, open_vector_index
from fieldterm.errors import FieldtermError
from fieldterm.locks import fast_file_lock
from fieldterm.logs import logger


class AlreadyEmbeddingError(FieldtermError):
    """Another process holds the embedding lock."""


def vectors_path(archive: Archive) -> Path:
    return archive.folder / FILE_NAME


def embedding_lock(archive: Archive) -> AbstractContextManager[None]:
    """The lock that lets one process embed at a time. It raises rather than waits."""

    def refuse() -> None:
        raise AlreadyEmbeddingError("Another fieldterm is embedding. Wait for it, or stop it.")

    return fast_file_lock(archive.folder / "embed.lock", refuse)  # A search may take it.


def count_passages(archive: Archive) -> int:
    if not vectors_path(archive).exists():
        return 0
    with open_vector_index(archive.folder) as index:
        return index.count_passages()


def remove_vectors(archive: Archive) -> bool:
    """Remove all vectors. Returns False if there were none."""
    with embedding_lock(archive):
        existed = vectors_path(archive).exists()
        remove_derived(vectors_path(archive))
    return existed


def forget_vectors(archive: Archive, chat_id: str) -> None:
    """Erase a chat's vectors. Remove the chat first, or a running embedder could put them back."""
    if not vectors_path(archive).exists():
        return
    try:
        with open_vector_index(archive.folder) as index:
            if index.delete_chat(chat_id):
                index.erase_deleted_data()
    except DerivedIndexError:
        logger().exception("Removing all vectors, since one chat's could not be erased")
        remove_derived(vectors_path(archive))
