"""The second stage of indexing: making tool calls, output and thinking searchable."""

from collections.abc import Iterator

from fieldterm.chatlog.store import Archive, chunks, text_index

_STEP_BYTES = 6 << 20


def backlog(archive: Archive) -> int:
    """How many chunks are searchable only by their requests and replies."""
    return int(archive.db.execute("SELECT count(*) FROM unindexed").fetchone()[0])


def index_detail(archive: Archive) -> Iterator[int]:
    """Work through the backlog, newest first. Yields the chunks done after each commit."""
    done = 0
    while slots := archive.db.execute("SELECT slot FROM unindexed LIMIT 2000").fetchall():
        with archive.transaction() as db:
            size = 0
            for (slot,) in slots:
                row = db.execute(
                    "SELECT nodes, tools FROM chunks WHERE slot = ?", (slot,)
                ).fetchone()
                if db.execute("DELETE FROM unindexed WHERE slot = ?", (slot,)).rowcount:
                    nodes = chunks.unpack_lazily(
                        row[0], chunks.unpack_tool_texts(row[1]).__getitem__
                    )
                    text_index.add(db, "detail", slot, text_index.entries(nodes, "detail"))
                    done, size = done + 1, size + len(row[0]) + len(row[1])
                if size > _STEP_BYTES:
                    break
        yield done
