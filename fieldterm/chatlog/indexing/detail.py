"""The second stage of indexing: making tool calls, output and thinking searchable."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from fieldterm.chatlog.store import Archive, chunks, index_entries

_STEP_BYTES = 6 << 20
_MOST_CHARS_AHEAD = 30_000_000


class _Stored(NamedTuple):
    slot: int
    nodes: bytes
    tools: bytes


def backlog_size(archive: Archive) -> int:
    """How many chunks are searchable only by their requests and replies."""
    return int(archive.db.execute("SELECT count(*) FROM unindexed").fetchone()[0])


def index_detail(archive: Archive) -> Iterator[int]:
    """Work through the backlog, newest first. Yields the chunks done after each commit."""
    from concurrent.futures import ThreadPoolExecutor

    done, ready = 0, dict[_Stored, list[index_entries.Row]]()
    with ThreadPoolExecutor(1) as helper:
        while backlog_size(archive):
            with archive.transaction() as db:
                if not (step := _next_step(db)):
                    db.execute("DELETE FROM unindexed")  # Any slot that is left has no chunk.
                for stored in step:
                    db.execute("DELETE FROM unindexed WHERE slot = ?", (stored.slot,))
                    rows = ready.pop(stored, []) or _rows(stored)
                    index_entries.add(db, "detail", stored.slot, rows)
                    done += 1
                # A commit is long and frees the interpreter, so the next step is unpacked in it.
                following = helper.submit(_unpack_ahead, _next_step(db))
            ready = following.result()
            yield done


def _next_step(db: sqlite3.Connection) -> list[_Stored]:
    step, size = [], 0
    query = "SELECT slot, nodes, tools FROM unindexed CROSS JOIN chunks USING (slot) LIMIT 2000"
    with closing(db.execute(query)) as rows:
        for stored in map(_Stored._make, rows):
            step.append(stored)
            if (size := size + len(stored.nodes) + len(stored.tools)) > _STEP_BYTES:
                break
    return step


def _unpack_ahead(step: list[_Stored]) -> dict[_Stored, list[index_entries.Row]]:
    """By their whole content, since another process may change a chunk between two steps."""
    ready, chars = {}, 0
    for stored in step:
        ready[stored] = rows = _rows(stored)
        if (chars := chars + sum(len(text) for _, text, _ in rows)) > _MOST_CHARS_AHEAD:
            break
    return ready


def _rows(stored: _Stored) -> list[index_entries.Row]:
    nodes = chunks.unpack_lazily(stored.nodes, chunks.unpack_tool_texts(stored.tools).__getitem__)
    return list(index_entries.entries(nodes, "detail"))
