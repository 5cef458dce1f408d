"""Makes a team's archive large quickly, by copying its chats under new ids on the server.

Each copy has its own times and fingerprints, so that a search does not take it for a fork. Only
what a search reads is copied. The vocabulary does not grow, so a rare word is in every copy.
"""

import psycopg

from fieldterm.chatlog.store import chunks
from fieldterm.chatlog.store.records import PackedChunk

_TURNS_PER_SEGMENT = 1000


def add_copies(admin: psycopg.Connection, copies: int, members: list[str]) -> None:
    """Copy every chat this many times. The members own the copies in turn."""
    for table in ("chats", "chunks", "turns", "text_segments"):
        admin.execute(f"CREATE TEMP TABLE original_{table} AS TABLE {table}")
    rows = admin.execute("SELECT slot, nodes, tools FROM original_chunks")
    nodes_by_slot = {slot: chunks.unpack(PackedChunk(*packed)) for slot, *packed in rows}
    for copy in range(1, copies + 1):
        for nodes in nodes_by_slot.values():
            for node in nodes:
                node.time -= 1
        round_number, member = divmod(copy, len(members))
        values = {
            "copy": copy,
            "round": round_number,
            "owner": members[member],
            "slots": list(nodes_by_slot),
            "nodes": [chunks.pack(nodes).nodes for nodes in nodes_by_slot.values()],
            "times": [nodes[0].time for nodes in nodes_by_slot.values()],
        }
        with admin.transaction():
            _add_copy(admin, values)
    admin.execute("DISCARD TEMP")
    admin.execute("VACUUM ANALYZE")


def _add_copy(admin: psycopg.Connection, values: dict[str, object]) -> None:
    def insert(table: str, source: str, **changed: str) -> None:
        changed["owner"] = "%(owner)s"
        columns = [each.name for each in admin.execute(f"TABLE {table} LIMIT 0").description or []]
        selected = ", ".join(changed.get(name, f"original.{name}") for name in columns)
        admin.execute(
            f"INSERT INTO {table} SELECT {selected} FROM original_{table} AS original {source}",
            values,
        )

    suffix = " || '-' || %(copy)s"
    insert("chats", "", id=f"id{suffix}", name=f"name{suffix}", updated="updated - %(copy)s")
    insert(
        "chunks",
        "JOIN unnest(%(slots)s::bigint[], %(nodes)b::bytea[], %(times)s::float8[])"
        " AS copy (slot, nodes, time) USING (slot)",
        chat=f"chat{suffix}",
        slot="free_slot(copy.time)",
        nodes="copy.nodes",
    )
    in_copied_chunk = (
        "JOIN original_chunks AS chunk USING (slot)"
        f" JOIN chunks AS copy ON copy.chat = chunk.chat{suffix} AND copy.number = chunk.number"
    )
    insert("text_segments", in_copied_chunk, slot="copy.slot")
    in_project = "OVER (PARTITION BY original.project)"
    insert(
        "turns",
        in_copied_chunk,
        slot="copy.slot",
        time="time - %(copy)s",
        fingerprint="fingerprint + %(copy)s",
        segment=(
            f"(%(round)s * count(*) {in_project} + row_number() {in_project})"
            f" / {_TURNS_PER_SEGMENT}"
        ),
    )
