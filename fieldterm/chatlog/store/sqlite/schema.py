"""The archive's tables.

To change them, add a migration, raise `database.VERSION`, and run the module `new_archive`. Never
edit a released migration.
"""

import sqlite3
from contextlib import closing

from sqlite_utils import Database, Migrations

from fieldterm.chatlog.store.index_entries import TIERS
from fieldterm.chatlog.store.sqlite.conditions import TOKENIZER

migrations = Migrations("fieldterm")


def migrate(connection: sqlite3.Connection, version: int | None = None) -> None:
    """Apply the migrations that the database has not had yet. Migration N makes version N."""
    db = Database(connection, execute_plugins=False, recursive_triggers=False)
    later = [] if version is None else migrations.pending(db)[version:]
    migrations.apply(db, stop_before=[migration.name for migration in later])


def add_temporary_tables(connection: sqlite3.Connection) -> None:
    """Let an older archive be read unchanged, by giving it the tables that it lacks, in memory."""
    list_tables = "SELECT name, sql FROM sqlite_master WHERE type = 'table'"
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as current:
        migrate(current)
        wanted = current.execute(list_tables).fetchall()
    existing = dict(connection.execute(list_tables).fetchall())
    connection.execute("PRAGMA temp_store = MEMORY")
    for name, statement in wanted:
        if name not in existing:
            # A virtual table makes the tables that hold its data, and they are listed after it.
            temporary = statement.replace("CREATE TABLE", "CREATE TEMP TABLE IF NOT EXISTS", 1)
            connection.execute(temporary.replace("VIRTUAL TABLE ", "VIRTUAL TABLE temp.", 1))


@migrations()
def m001_chats(db: Database) -> None:
    # Keep this order: salvage relies on each table starting on the same page in every archive.
    db.table("chats").create(
        {
            "id": str,
            "parent": str,
            "head": str,
            "sort_key": str,
            "path": str,
            "source": str,
            "source_id": str,
            "name": str,
            "aliases": str,  # A JSON list.
            "given_title": str,
            "hinted_title": str,
            "opening": str,
            "project": str,
            "folder": str,
            "forked": int,
            "revision": int,
            "blocks": int,
            "chars": int,
            "user_turns": int,
            "branches": int,
            "tool_calls": int,
            "failures": int,
            "input_tokens": int,
            "output_tokens": int,
            "created": float,
            "updated": float,
            "dropped": str,  # A JSON list of the nodes that the source no longer has.
            "activity": bytes,  # A `counts.Activity`, in MessagePack.
        },
        pk="id",
    ).create_index(["updated"])

    # The content of chats. `text_index` explains slots. Blobs are images.
    chunks = db.table("chunks").create(
        {"id": int, "chat": str, "number": int, "slot": int, "nodes": bytes, "tools": bytes},
        pk="id",
    )
    chunks.create_index(["chat", "number", "slot"], unique=True)
    chunks.create_index(["slot", "chat"])
    db.table("blobs").create({"key": str, "data": bytes}, pk="key")

    # Each row is a `records.ForgottenChat`, whose fingerprint is `likeness`.
    db.table("forgotten").create(
        {"chat": str, "path": str, "likeness": str, "marks": bytes}, pk="chat"
    )
    db.table("notes").create({"note": str}, pk="note")

    # The remembered paths, the files that were read, and where each log's reading stopped.
    roots = db.table("roots").create({"position": int, "path": str}, pk="position")
    roots.create_index(["path"], unique=True)
    db.table("files").create(
        dict.fromkeys(["path", "signature", "companions", "reader", "skipped", "unknown"], str),
        pk="path",
    )
    db.table("cursors").create(
        {"path": str, "offset": int, "fingerprint": int, "state": bytes}, pk="path"
    )
    db.table("found_lenses").create(
        dict.fromkeys(["path", "folder", "name", "markup", "record"], str),
        pk=("path", "folder", "name"),
    )

    # A title hint is a title that one file gives to whichever chat in its folder has its mark.
    db.table("title_hints").create(
        {"folder": str, "mark": str, "title": str}, pk=("folder", "mark")
    )
    marks = db.table("marks").create({"chat": str, "folder": str, "marks": bytes}, pk="chat")
    marks.create_index(["folder"])

    # Work that is still to do: the unreconciled chats, and the backlog of the detail index.
    db.table("unsettled").create({"chat": str}, pk="chat")
    db.table("unindexed").create({"slot": int}, pk="slot")

    # For each chat: the files that hold it, the images that it shows, and its turn keys.
    for table, column in (("holdings", "path"), ("blob_uses", "key"), ("anchors", "key")):
        db.execute(
            f"CREATE TABLE {table} (chat TEXT, {column} TEXT, PRIMARY KEY (chat, {column}))"
            " WITHOUT ROWID"
        )
        db.table(table).create_index([column])

    for tier in TIERS:
        db.conn.execute(
            f"CREATE VIRTUAL TABLE {tier}"
            f" USING fts5(text, tags, content='', tokenize='{TOKENIZER}')"
        )
        # Fewer, larger segments need much less merging than those of the 1 MB default.
        db.conn.execute(f"INSERT INTO {tier} ({tier}, rank) VALUES ('hashsize', {32 << 20})")
        db.conn.execute(f"INSERT INTO {tier} ({tier}, rank) VALUES ('automerge', 8)")
    db.execute("PRAGMA user_version = 1")


@migrations()
def m002_work(db: Database) -> None:
    # This only adds tables, so it is quick at any size. `indexing.derivations` fills them.
    db.table("found_lenses").create_index(["folder"])

    # The chats for which something, named in `indexing.derivations`, is still to be derived.
    db.table("underived").create({"name": str, "chat": str}, pk=("name", "chat"))

    # What was done in each chunk of a chat. `work_records` explains the columns.
    location = {"chat": str, "chunk": int, "position": int, "address": str, "time": float}
    edits = db.table("edits").create(
        location | {"name": str, "path": str, "full_path": str, "added": bytes, "removed": bytes}
    )
    edits.create_index(["chat", "chunk"])
    edits.create_index(["name", "time"])
    commits = db.table("commits").create(location | {"hash": str, "subject": str})
    for columns in (["chat", "chunk"], ["hash"], ["time"]):
        commits.create_index(columns)
    links = db.table("links").create(
        {"chat": str, "chunk": int, "address": str, "kind": str, "key": str}
    )
    links.create_index(["chat", "chunk"])
    links.create_index(["key"])

    # Evidence that a reader reported is in the chunk `work_rows.REPORTED`. It cannot be derived.
    evidence = db.table("evidence").create({"chat": str, "chunk": int, "kind": str, "value": str})
    evidence.create_index(["chat", "chunk", "kind", "value"], unique=True)
    evidence.create_index(["kind", "value"])

    # Each working folder with its project, its chats, and their evidence (see `project_records`).
    # `names` is a JSON list. `ending` is the part of `value` after its last slash.
    db.table("project_folders").create(
        dict.fromkeys(["folder", "host", "path", "name", "project", "root", "names"], str)
        | {"created": float},
        pk="folder",
    )
    project_chats = db.table("project_chats").create({"chat": str, "folder": str}, pk="chat")
    project_chats.create_index(["folder"])
    db.execute(
        "CREATE TABLE project_evidence (folder TEXT, kind TEXT, value TEXT, ending TEXT,"
        " PRIMARY KEY (folder, kind, value)) WITHOUT ROWID"
    )
    db.table("project_evidence").create_index(["ending"])

    db.execute("PRAGMA user_version = 2")


@migrations()
def m003_turns(db: Database) -> None:
    # `turn_index` explains these tables, and `indexing.derivations` fills them.
    db.table("turns").create(
        {"id": int, "time": float, "fingerprint": int, "packed": bytes}, pk="id"
    )
    db.execute("CREATE TABLE turn_vocabulary (term TEXT PRIMARY KEY, turns INTEGER) WITHOUT ROWID")
    db.conn.execute(
        "CREATE VIRTUAL TABLE turn_postings"
        " USING fts5(words, content='', detail=none, columnsize=0, tokenize='ascii')"
    )
    db.conn.execute(
        f"INSERT INTO turn_postings (turn_postings, rank) VALUES ('hashsize', {8 << 20})"
    )
    db.execute("PRAGMA user_version = 3")


@migrations()
def m004_outlines(db: Database) -> None:
    # Only long chats have rows here. `packed` is an `outline.Outline`, in MessagePack.
    db.table("outlines").create({"chat": str, "exact_activity": int, "packed": bytes}, pk="chat")
    db.execute(
        "CREATE TABLE node_chunks (chat TEXT, node TEXT, chunk INTEGER, PRIMARY KEY (chat, node))"
        " WITHOUT ROWID"
    )
    db.execute("PRAGMA user_version = 4")


@migrations()
def m005_folders(db: Database) -> None:
    # Each folder that holds a row of `files`. `listing` is a `records.FolderListing`, in
    # MessagePack, and the triggers drop it whenever one of those rows changes.
    db.table("folders").create({"path": str, "listing": bytes}, pk="path")
    folder = "rtrim({row}.path, replace({row}.path, '/', ''))"
    db.execute(
        f"INSERT INTO folders (path) SELECT DISTINCT {folder.format(row='files')} FROM files"
    )
    for event, row in (("insert", "new"), ("update", "new"), ("delete", "old")):
        db.execute(
            f"CREATE TRIGGER files_{event} AFTER {event.upper()} ON files"
            f" BEGIN REPLACE INTO folders (path) VALUES ({folder.format(row=row)}); END"
        )
    db.execute("PRAGMA user_version = 5")
