"""Copying what can still be read from a damaged database into the new one."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from fieldterm.chatlog.indexing.batch import Batch
from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.store import Archive, chunks, database
from fieldterm.chatlog.store.forget import Forgotten
from fieldterm.chatlog.store.merge import ChatMerger
from fieldterm.chatlog.text import format_count

_GIVE_UP_AFTER_ROWS = 20_000
_LOST = "(lost when the archive was damaged)"
_PAGE_COUNT = slice(28, 32)
"""In SQLite's header. Zero means as many as the file holds."""
Row = dict[str, Any]


def salvage(archive: Archive, damaged: Path) -> str:
    """Says how much was recovered. The damaged file is only read; doing this twice is harmless."""
    with _readable_copy(damaged) as old:
        paths = _copy_table(old, archive, "roots", "path")
        forgotten = _copy_table(old, archive, "forgotten", "chat, path, likeness, marks")
        _copy_table(old, archive, "found_lenses", "path, folder, name, markup, record")
        whole = _copy_chats(old, archive)
        pictures = _copy_pictures(old, archive)
    partly = f" ({whole.count(False)} only in part)" if not all(whole) else ""
    return (
        f"Salvaged {format_count(len(whole), 'chat')}{partly}, {format_count(pictures, 'picture')},"
        f" {format_count(paths, 'remembered path')} and {format_count(forgotten, 'forgotten id')}"
        f" from {damaged}. That file stays until you delete it."
    )


@contextmanager
def _readable_copy(damaged: Path) -> Iterator[sqlite3.Connection]:
    folder = damaged.with_name("salvaging")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    copy = folder / "copy.db"
    try:
        shutil.copyfile(damaged, copy)
        if not _opens(copy):
            _mend_first_page(copy)
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{damaged}-wal", f"{copy}-wal")
        with closing(sqlite3.connect(copy)) as old:
            old.row_factory = sqlite3.Row
            with suppress(sqlite3.DatabaseError):
                old.execute("PRAGMA writable_schema = ON")  # Tolerates a file that is cut short.
            yield old
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _opens(path: Path) -> bool:
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as db:
        return bool(db.execute("SELECT 1 FROM sqlite_master").fetchall())
    return False


def _mend_first_page(copy: Path) -> None:
    """The page that says where each table starts is the same in every archive of one format."""
    database.create(empty := copy.with_name("empty.db"))
    page = bytearray(empty.read_bytes()[: database.PAGE_BYTES])
    page[_PAGE_COUNT] = bytes(4)
    with copy.open("r+b") as file:
        file.write(page)


def _rows(old: sqlite3.Connection, table: str, columns: str = "*") -> Iterator[Row]:
    """One at a time, stepping over those on damaged pages."""
    query = f"SELECT rowid AS place, {columns} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 1"
    after = failures = 0
    while failures < _GIVE_UP_AFTER_ROWS:
        try:
            row = old.execute(query, (after,)).fetchone()
        except sqlite3.DatabaseError:
            after, failures = after + 1, failures + 1
            continue
        if row is None:
            return
        after, failures = max(row["place"], after + 1), 0
        yield dict(row)


def _copy_table(old: sqlite3.Connection, archive: Archive, table: str, columns: str) -> int:
    values = ", ".join(f":{name}" for name in columns.split(", "))
    rows = [row for row in _rows(old, table, columns) if None not in row.values()]
    with archive.transaction() as db:
        db.executemany(f"INSERT OR IGNORE INTO {table} ({columns}) VALUES ({values})", rows)
    return len(rows)


def _copy_chats(old: sqlite3.Connection, archive: Archive) -> list[bool]:
    """For each chat that was recovered, whether all of it was."""
    described = {row["id"]: row for row in _rows(old, "chats")}
    places: dict[str, list[tuple[int, int]]] = {}
    for row in _rows(old, "chunks", "chat, number"):
        if isinstance(row["chat"], str) and isinstance(row["number"], int):
            places.setdefault(row["chat"], []).append((row["number"], row["place"]))
    forgotten, whole = Forgotten(archive), []
    with closing(Batch(archive)) as batch:
        for chat_id, numbered in places.items():
            row = described.get(chat_id, {})
            info, stored = _described(chat_id, row), archive.get(chat_id)
            if (stored and stored.blocks) or forgotten.covers(chat_id, info, []):
                continue
            if blocks := _copy_chat(archive, batch, info, row, _chunks(old, sorted(numbered))):
                whole.append(blocks == info.blocks)
        batch.commit()
    return whole


def _described(chat_id: str, row: Row) -> ChatInfo:
    """A chat whose own row is lost keeps its id, which is all that its lenses need."""
    with suppress(KeyError, TypeError, msgspec.DecodeError):
        renamed = {"title": row["given_title"], "order": row["sort_key"]}
        aliases = msgspec.json.decode(row["aliases"])
        return msgspec.convert(row | renamed | {"aliases": aliases}, ChatInfo, strict=False)
    return ChatInfo(id=chat_id, source="salvaged", source_id=chat_id, name=f"salvaged/{chat_id}")


def _chunks(old: sqlite3.Connection, numbered: list[tuple[int, int]]) -> Iterator[list[Node]]:
    for _, place in numbered:
        for tools in ("tools", "NULL"):  # Without its tool text, the rest is still worth having.
            with suppress(sqlite3.DatabaseError, database.DamagedArchiveError):
                query = f"SELECT nodes, {tools} FROM chunks WHERE rowid = ?"
                if row := old.execute(query, (place,)).fetchone():
                    yield chunks.unpack(*row) if tools == "tools" else _without_tool_text(row[0])
                break


def _without_tool_text(packed: bytes) -> list[Node]:
    nodes = chunks.unpack_outline(packed)
    for block in (block for node in nodes for block in node.blocks if block.fetch):
        block.body, block.fetch, block.fetch_at, block.fetch_size = _LOST, None, 0, 0
        if block.tool:
            block.tool.layout = ()
    return nodes


def _copy_chat(
    archive: Archive, batch: Batch, info: ChatInfo, row: Row, runs: Iterator[list[Node]]
) -> int:
    """Returns how many blocks came through unharmed."""
    merge = ChatMerger(archive, info, info.path, whole=True)
    ids: set[str] = set()
    blocks, nodes = 0, next(runs, None)
    while nodes is not None:
        following = next(runs, None)
        blocks += sum(block.body != _LOST for node in nodes for block in node.blocks)
        ids.update(node.id for node in nodes)
        if following is None and nodes and info.head not in ids:
            info.head = nodes[-1].id
        change = merge.add(info, nodes, last=following is None)
        if following is None:
            with suppress(KeyError, TypeError, msgspec.DecodeError):
                dropped = sorted(ids.intersection(msgspec.json.decode(row["dropped"])))
                change.columns["dropped"] = msgspec.json.encode(dropped).decode()
                change.columns["hinted_title"] = row["hinted_title"]
        batch.add_change(change)
        if following is not None:
            batch.commit()
        nodes = following
    return blocks


def _copy_pictures(old: sqlite3.Connection, archive: Archive) -> int:
    """Those that a recovered chat shows, and whose bytes still fit their key."""
    count = 0
    with archive.transaction() as db:
        for row in _rows(old, "blobs"):
            key, data = row["key"], row["data"]
            used = db.execute("SELECT 1 FROM blob_uses WHERE key = ? LIMIT 1", (key,)).fetchall()
            if used and isinstance(data, bytes) and sha256(data).hexdigest().startswith(key):
                db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (key, data))
                count += 1
    return count
