"""Works through the backlog, which makes tool calls, their output and thinking searchable."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fieldterm.chatlog.store import Archive, chunks
from fieldterm.chatlog.store.index_entries import IndexEntry, index_entries
from fieldterm.chatlog.store.records import BacklogChunk

_BYTES_PER_COMMIT = 6 << 20
_MIN_CHUNKS_FOR_A_PROCESS = 100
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


@contextmanager
def indexing_detail_meanwhile(archive: Archive) -> Iterator[None]:
    """Have another process work on a large backlog until the block ends."""
    import subprocess

    from fieldterm.processes import module_command

    if backlog_size(archive) < _MIN_CHUNKS_FOR_A_PROCESS:
        yield
        return
    command = module_command("fieldterm.chatlog.indexing.detail", str(archive.folder))
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield
        except BaseException:
            process.kill()  # Whatever it has not committed is still in the backlog.
            raise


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


def _main(folder: str) -> None:
    """Stop at the first commit after the input has ended, as it does if the parent is killed."""
    from select import select

    with Archive.open(Path(folder)) as archive:
        archive.store.tune_for_bulk_writes()
        for _ in index_detail(archive):
            if select([sys.stdin], [], [], 0)[0]:
                break


if __name__ == "__main__":
    _main(sys.argv[1])
