"""The archive's tables. Add a migration and raise `database.VERSION`; never edit a released one."""

import sqlite3

from sqlite_utils import Database, Migrations

from fieldterm.chatlog.store.index_entries import create_text_indexes

migrations = Migrations("fieldterm")


@migrations()
def m001_chats(db: Database) -> None:
    texts = "source source_id name aliases given_title hinted_title opening project folder"
    numbers = "forked revision blocks chars user_turns branches tool_calls failures"
    db.table("chats").create(
        {"id": str, "parent": str, "head": str, "sort_key": str, "path": str}
        | dict.fromkeys(texts.split(), str)
        | dict.fromkeys([*numbers.split(), "input_tokens", "output_tokens"], int)
        | {"created": float, "updated": float, "dropped": str, "activity": bytes},
        pk="id",
    ).create_index(["updated"])
    chunks = db.table("chunks").create(
        {"id": int, "chat": str, "number": int, "slot": int, "nodes": bytes, "tools": bytes},
        pk="id",
    )
    chunks.create_index(["chat", "number", "slot"], unique=True)
    chunks.create_index(["slot", "chat"])
    db.table("blobs").create({"key": str, "data": bytes}, pk="key")
    db.table("forgotten").create(
        {"chat": str, "path": str, "likeness": str, "marks": bytes}, pk="chat"
    )
    db.table("notes").create({"note": str}, pk="note")
    db.table("roots").create({"position": int, "path": str}, pk="position").create_index(
        ["path"], unique=True
    )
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
    db.table("title_hints").create(
        {"folder": str, "mark": str, "title": str}, pk=("folder", "mark")
    )
    db.table("marks").create({"chat": str, "folder": str, "marks": bytes}, pk="chat").create_index(
        ["folder"]
    )
    db.table("unsettled").create({"chat": str}, pk="chat")
    db.table("unindexed").create({"slot": int}, pk="slot")
    for table, column in (("holdings", "path"), ("blob_uses", "key"), ("anchors", "key")):
        db.execute(
            f"CREATE TABLE {table} (chat TEXT, {column} TEXT, PRIMARY KEY (chat, {column}))"
            " WITHOUT ROWID"
        )
        db.table(table).create_index([column])
    create_text_indexes(db.conn)
    db.execute("PRAGMA user_version = 1")


def migrate(connection: sqlite3.Connection) -> None:
    migrations.apply(Database(connection, execute_plugins=False, recursive_triggers=False))
