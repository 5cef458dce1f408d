"""The text index of the lenses. Their files are the truth, and are looked at before a search."""

import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache

from msgspec.structs import replace

from fieldterm.chatlog.search import Hit, Query
from fieldterm.chatlog.search.as_you_type import terms_while_typing
from fieldterm.chatlog.search.lexical import chat_condition
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.index_entries import TOKENIZER
from fieldterm.chatlog.store.sqlite.derived import DerivedError, open_derived

VERSION = 1
FILE_NAME = "lens-index.db"
_SCHEMA = [
    "CREATE TABLE seen (fingerprint INTEGER)",
    "CREATE TABLE lenses (chat TEXT PRIMARY KEY, stamp TEXT)",
    "CREATE TABLE blocks (id INTEGER PRIMARY KEY, chat TEXT, bottom TEXT, address TEXT, kind TEXT,"
    " time REAL, text TEXT)",
    "CREATE INDEX blocks_by_chat ON blocks (chat)",
    f"CREATE VIRTUAL TABLE words USING fts5(text, tags, tokenize='{TOKENIZER}')",
]
_RANKED_AT_ONCE = 1000


def search_lenses(
    archive: Archive, query: Query, limit: int, typing: bool, refresh_lenses: bool
) -> list[Hit]:
    def look(db: sqlite3.Connection) -> list[Hit]:
        seen = db.execute("SELECT fingerprint FROM seen").fetchall()
        if (refresh_lenses or not seen) and seen != [(fingerprint := _fingerprint(archive),)]:
            from fieldterm.lenses.search.update import update_index

            update_index(archive, db, fingerprint)
        return _hits(archive, db, query, limit)

    if typing and len(query.terms[-1].text) > 1:
        query = replace(query, terms=terms_while_typing(query))
    try:
        with open_derived(archive.folder / FILE_NAME, VERSION, _SCHEMA) as db:
            return look(db)
    except (DerivedError, OSError):  # A full disk, say. That is no reason not to search.
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
            for statement in _SCHEMA:
                db.execute(statement)
            return look(db)


def _fingerprint(archive: Archive) -> int:
    """Changes when any lens may have. It reads no lens file, and imports nothing."""
    total = zlib.crc32(repr(sorted(_file_stamps(archive))).encode())
    found = "SELECT CAST(folder || name || markup || record AS BLOB) FROM found_lenses"
    row = None
    for row in archive.db.execute(found):
        total = zlib.crc32(row[0], total)
    if row:  # Field's lenses find their chats by name.
        names = "SELECT CAST(group_concat(id || name || aliases) AS BLOB) FROM chats"
        total = zlib.crc32(archive.db.execute(names).fetchone()[0] or b"", total)
    return total


def _file_stamps(archive: Archive) -> Iterator[tuple[str, int, int]]:
    with suppress(OSError), os.scandir(archive.folder / "lenses") as folders:
        for folder in folders:
            with suppress(OSError):
                for name in os.listdir(folder.path):
                    if name.endswith(".md"):
                        with suppress(OSError):
                            status = os.stat(path := f"{folder.path}/{name}")
                            yield path, status.st_ctime_ns, status.st_size


def _hits(archive: Archive, db: sqlite3.Connection, query: Query, limit: int) -> list[Hit]:
    hits: list[Hit] = []
    matcher, chat_of = Matcher(query.terms), cache(archive.get)
    condition, values = chat_condition(replace(query, after=None, before=None))
    among = f"SELECT id FROM chats WHERE {condition}"
    wanted = {chat for (chat,) in archive.db.execute(among, values)} if condition else None
    for key in _ranked(db, query):
        chat, bottom, address, kind, time, text = db.execute(
            "SELECT chat, bottom, address, kind, time, text FROM blocks WHERE id = ?", (key,)
        ).fetchone()
        if wanted is not None and bottom not in wanted:
            continue
        below = chat_of(bottom)
        if not (below or bottom.startswith("series:")):
            continue  # Its chat is not in the archive, so it could not be opened.
        time = below.updated if below else time
        if time < (query.after or 0) or (query.before is not None and time >= query.before):
            continue
        name = (below.name if below else bottom) + chat.removeprefix(bottom)
        title = f"{chat.rpartition('#')[2]}: {below.title if below else bottom}"
        hits.append(Hit(chat, address, kind, matcher.snippet(text), name, title, time))
        if len(hits) == limit:
            break
    return hits


def _ranked(db: sqlite3.Connection, query: Query) -> Iterator[int]:
    db.execute("BEGIN")  # Until the file is closed: another search may be updating it.
    rows = db.execute(
        "SELECT bm25(words, 1, 0), rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC",
        (query.expression(),),
    )
    while scored := rows.fetchmany(_RANKED_AT_ONCE):
        yield from (key for _, key in sorted(scored))
