"""The SQL that stores and removes chats. Foreign keys remove what belongs to a chat or a chunk."""

from collections.abc import Callable, Iterable, Sequence

from fieldterm.chatlog.store import columns
from fieldterm.chatlog.store.errors import AccessError, ConflictError
from fieldterm.chatlog.store.postgres import text_index, turn_index, work
from fieldterm.chatlog.store.postgres.conditions import IS_OWN
from fieldterm.chatlog.store.postgres.connection import Connection, Statement
from fieldterm.chatlog.store.postgres.written import WrittenChunk
from fieldterm.chatlog.store.records import WORK, ChatChange, ChunkChange, ForgottenChat

# A rewritten chunk keeps its slot. It is deleted first, which deletes its entries in the indexes.
_DELETE_CHUNKS = (
    "DELETE FROM chunks USING unnest(%s::text[], %s::integer[]) AS old (chat, number)"
    " WHERE chunks.chat = old.chat AND chunks.number = old.number"
    " RETURNING chunks.chat, chunks.number, slot"
)
_INSERT_CHUNK = (
    "INSERT INTO chunks (chat, number, project, slot, nodes, tools)"
    " VALUES (%s, %s, %s, coalesce(%s, free_slot(%s)), %s, %s) RETURNING slot"
)


def write(
    db: Connection, changes: Sequence[ChatChange], read_image: Callable[[str], bytes | None]
) -> None:
    """A chat's project, which decides who can read it, is the one in its description."""
    projects = _write_chats(db, changes)
    chunks = _write_chunks(db, changes, projects)
    for change in changes:
        _write_counts(db, change, projects[change.id])
        for key in sorted(change.image_keys):
            db.execute(  # Not deferred, so that only one image is in memory at a time.
                "INSERT INTO images (chat, key, project, data) VALUES (%s, %s, %s, %s)"
                " ON CONFLICT (chat, key) DO UPDATE SET data = excluded.data"
                " WHERE images.data IS NULL",
                [change.id, key, projects[change.id], read_image(key)],
            )
    work.write_changes(db, changes, projects)
    text_index.write_chunks(db, chunks)
    turn_index.write_chunks(db, chunks)


def forget(db: Connection, chats: Sequence[ForgottenChat]) -> None:
    """Remove those of the chats that this member pushed."""
    ids = [chat.id for chat in chats]
    for chat in chats:
        marks = columns.pack_marks(_remove_title_hints(db, chat.id))
        db.defer(
            "INSERT INTO forgotten (chat, path, fingerprint, marks) VALUES (%s, %s, %s, %s)"
            " ON CONFLICT (owner, chat) DO UPDATE SET path = excluded.path,"
            " fingerprint = excluded.fingerprint, marks = forgotten.marks || excluded.marks",
            [chat.id, chat.path, chat.fingerprint, marks],
        )
    db.defer(
        "UPDATE files SET resume_offset = NULL, resume_checksum = NULL, resume_state = NULL"
        f" WHERE {IS_OWN} AND path IN"
        f" (SELECT path FROM holdings WHERE {IS_OWN} AND chat = ANY (%s))",
        [ids],
    )
    for table in ("holdings", "marks", "unsettled", "underived"):
        db.defer(f"DELETE FROM {table} WHERE {IS_OWN} AND chat = ANY (%s)", [ids])
    db.execute("SELECT FROM remove_own_chats(%s)", [ids])


def assignments(column_names: Iterable[str]) -> str:
    return ", ".join(f"{name} = %s" for name in column_names)


def _write_chats(db: Connection, changes: Sequence[ChatChange]) -> dict[str, str]:
    """Write each chat's own row, and return the project of each."""
    try:
        results = db.batch([_chat_statement(change) for change in changes])
    except AccessError as error:
        named = sorted({change.description.project for change in changes if change.description})
        raise AccessError(f"you were not given the project {' or '.join(named)}") from error
    projects = {}
    for change, rows in zip(changes, results, strict=True):
        if not rows:
            raise ConflictError(f"the chat {change.id} has changed, or another member pushed it")
        projects[change.id] = rows[0][0]
    return projects


def _chat_statement(change: ChatChange) -> Statement:
    values = columns.changed_columns(change)
    if change.revision:
        return (
            f"UPDATE chats SET {assignments(values)}"
            f" WHERE id = %s AND revision = %s AND {IS_OWN} RETURNING project",
            [*values.values(), change.id, change.revision],
        )
    values = {"id": change.id, "project": ""} | values
    placeholders = ", ".join("%s" for _ in values)
    return (
        f"INSERT INTO chats ({', '.join(values)}) VALUES ({placeholders})"
        " ON CONFLICT DO NOTHING RETURNING project",
        list(values.values()),
    )


def _write_chunks(
    db: Connection, changes: Sequence[ChatChange], projects: dict[str, str]
) -> list[WrittenChunk]:
    latest: dict[tuple[str, int], ChunkChange] = {
        (change.id, chunk.number): chunk for change in changes for chunk in change.chunks
    }
    if not latest:
        return []
    old = db.rows(_DELETE_CHUNKS, [[chat for chat, _ in latest], [number for _, number in latest]])
    old_slots = {(chat, number): slot for chat, number, slot in old}
    inserts = []
    for (chat, number), chunk in latest.items():
        place = [chat, number, projects[chat], old_slots.get((chat, number)), float(chunk.time)]
        inserts.append((_INSERT_CHUNK, [*place, chunk.packed.nodes, chunk.packed.tools]))
    return [
        WrittenChunk(chat, projects[chat], slot, chunk)
        for ((chat, _), chunk), [(slot,)] in zip(latest.items(), db.batch(inserts), strict=True)
    ]


def _write_counts(db: Connection, change: ChatChange, project: str) -> None:
    if change.counts is not None:
        db.defer(
            "INSERT INTO anchors (chat, project, key) SELECT %s, %s, unnest(%s::text[])"
            " ON CONFLICT DO NOTHING",
            [change.id, project, list(change.counts.turn_keys)],
        )
        db.defer("INSERT INTO unsettled (chat) VALUES (%s) ON CONFLICT DO NOTHING", [change.id])
    if change.outdates_work:
        db.defer(
            "INSERT INTO underived (name, chat) VALUES (%s, %s) ON CONFLICT DO NOTHING",
            [WORK, change.id],
        )


def _remove_title_hints(db: Connection, chat_id: str) -> list[str]:
    """Remove the hints that can name only this chat. Returns the marks that only it has."""
    return db.column(
        "WITH own AS ("
        f" SELECT folder, mark FROM marks ours, unnest(marks) mark WHERE {IS_OWN} AND chat = %s"
        f" AND NOT EXISTS (SELECT FROM marks theirs WHERE {IS_OWN} AND folder = ours.folder"
        "  AND chat != ours.chat AND mark = ANY (theirs.marks))"
        f"), removed AS (DELETE FROM title_hints WHERE {IS_OWN} AND (folder, mark) IN (TABLE own))"
        " SELECT DISTINCT mark FROM own ORDER BY mark",
        [chat_id],
    )
