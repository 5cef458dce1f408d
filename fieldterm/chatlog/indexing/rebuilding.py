"""Making the search indexes again from the chunks."""

from collections.abc import Callable

from fieldterm.chatlog.store import Archive, chunks, index_entries


def rebuild_prose(archive: Archive, on_chunks: Callable[[int, int], None]) -> None:
    """In one transaction, so search always has an index. Tool text becomes the backlog."""
    with archive.transaction() as db:
        for tier in index_entries.TIERS:
            db.execute(f"INSERT INTO {tier} ({tier}) VALUES ('delete-all')")
        total = db.execute("REPLACE INTO unindexed (slot) SELECT slot FROM chunks").rowcount
        rows = db.execute("SELECT slot, nodes FROM chunks ORDER BY slot")
        for done, (slot, packed) in enumerate(rows, 1):
            nodes = chunks.unpack_outline(packed)
            index_entries.add(db, "prose", slot, index_entries.entries(nodes, "prose"))
            on_chunks(done, total)
