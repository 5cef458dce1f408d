"""The second stage of indexing, which makes tool calls, their output and thinking searchable."""

from collections.abc import Iterator

from fieldterm.chatlog.store import Archive, chunks
from fieldterm.chatlog.store.index_entries import IndexEntry, index_entries
from fieldterm.chatlog.store.records import BacklogChunk

_BYTES_PER_COMMIT = 6 << 20
_MAX_PREPARED_CHARS = 30_000_000
_PreparedEntries = dict[BacklogChunk, list[IndexEntry]]
"""Keyed by a chunk's whole content, because another process may change it between two commits."""


def backlog_size(archive: Archive) -> int:
    """The number of chunks in which only requests and replies can be searched so far."""
    return archive.store.text.backlog_size()


def index_detail(archive: Archive) -> Iterator[int]:
    """Work through the backlog, newest first. After each commit, yields the chunks done so far."""
    from concurrent.futures import ThreadPoolExecutor

    text_index = archive.store.text
    done = 0
    prepared: _PreparedEntries = {}
    with ThreadPoolExecutor(1) as executor:
        while text_index.backlog_size():
            with archive.store.transaction():
                backlog = text_index.next_in_backlog(_BYTES_PER_COMMIT)
                if not backlog:  # Whatever is left in it no longer has a chunk.
                    text_index.clear_backlog()
                text_index.add_detail(_with_entries(backlog, prepared))
                # A commit is long and frees the interpreter, so the next chunks are unpacked in it.
                preparing = executor.submit(_prepare, text_index.next_in_backlog(_BYTES_PER_COMMIT))
            prepared = preparing.result()
            done += len(backlog)
            yield done


def _with_entries(
    backlog: list[BacklogChunk], prepared: _PreparedEntries
) -> Iterator[tuple[BacklogChunk, list[IndexEntry]]]:
    for chunk in backlog:
        if chunk in prepared:
            yield chunk, prepared.pop(chunk)
        else:
            yield chunk, _entries(chunk)


def _prepare(backlog: list[BacklogChunk]) -> _PreparedEntries:
    """Make the entries of as many of these chunks as are worth holding in memory."""
    prepared = {}
    chars = 0
    for chunk in backlog:
        entries = _entries(chunk)
        prepared[chunk] = entries
        chars += sum(len(text) for _, text, _ in entries)
        if chars > _MAX_PREPARED_CHARS:
            break
    return prepared


def _entries(chunk: BacklogChunk) -> list[IndexEntry]:
    return list(index_entries(chunks.unpack_for_reading(chunk.packed), "detail"))
