"""Reading the archive: which chats there are, and one of them whole."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import msgspec

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.limits import MAX_LINE_BYTES
from fieldterm.chatlog.model import ChatInfo, Image, Node
from fieldterm.chatlog.store import chunks, database
from fieldterm.chatlog.store.labels import Labels
from fieldterm.errors import AmbiguousNameError, NotFoundError
from fieldterm.folders import data_folder

if TYPE_CHECKING:
    from fieldterm.chatlog.sources.reader import FoundLens

TITLE = "coalesce(nullif(given_title, ''), hinted_title, opening)"
_EXPRESSIONS = {
    "title": TITLE,
    "order": "sort_key",
    "id_is_local": "0",
    "source_gone": "NOT EXISTS (SELECT 1 FROM holdings WHERE chat = chats.id)",
}
_FIELDS = tuple(name for name in ChatInfo.__struct_fields__ if name not in ("starred", "tags"))
_SELECT_CHATS = f"SELECT {', '.join(_EXPRESSIONS.get(name, name) for name in _FIELDS)} FROM chats"
_CANDIDATES_NAMED = 10


class Archive:
    """Safe to share between threads: each gets a connection of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.labels = Labels(folder)
        self.disk_is_full = False
        """There was no room to open the database for writing, so it can only be read."""
        self._identity = 0
        self._connections: dict[int, sqlite3.Connection] = {}

    @classmethod
    def open(cls, folder: Path | None = None) -> Self:
        """As a context manager, it also turns database failures into clear errors."""
        archive = cls(folder or data_folder())
        try:
            archive._identity = database.prepare(archive.folder)
            archive.db.execute("SELECT 1 FROM chats LIMIT 1").fetchall()
            archive.disk_is_full = isinstance(archive.db, database.ReadOnlyConnection)
        except (sqlite3.Error, database.DamagedArchiveError) as error:
            archive.close()
            raise database.explain(error, archive.folder, archive._identity) from error
        return archive

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()
        if isinstance(error, sqlite3.Error | database.DamagedArchiveError):
            raise database.explain(error, self.folder, self._identity) from error

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    @property
    def db(self) -> sqlite3.Connection:
        thread = threading.get_ident()
        if thread not in self._connections:
            self._refuse_if_replaced()
            self._connections[thread] = database.connect(self.folder)
            self._connections[thread].create_function("has_tag", 2, self.labels.has_tag)
        return self._connections[thread]

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """Reads that see one moment, whatever an indexer commits meanwhile."""
        db = self.db
        db.execute("SAVEPOINT snapshot")
        try:
            yield db
        finally:
            if db.in_transaction:
                db.execute("RELEASE snapshot")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        db = self.db
        # SQLite's own waiting polls. Our lock hands over at once, which keeps two writers busy.
        with database.lock(self.folder / "write.lock"), db:
            self._refuse_if_replaced()
            db.execute("BEGIN IMMEDIATE")
            yield db

    def _refuse_if_replaced(self) -> None:
        if database.identity(self.folder) != self._identity:
            raise database.DamagedArchiveError("it was moved while it was open")

    def has_note(self, note: str) -> bool:
        """Notes tell a later run what was put off, left unfinished or done."""
        return bool(self.db.execute("SELECT 1 FROM notes WHERE note = ?", (note,)).fetchall())

    def set_note(self, note: str, present: bool = True) -> None:
        if self.has_note(note) != present:
            add, remove = "REPLACE INTO notes VALUES (?)", "DELETE FROM notes WHERE note = ?"
            with self.transaction() as db:
                db.execute(add if present else remove, (note,))

    def chats(self, sub_agents: bool = False, limit: int = -1) -> list[ChatInfo]:
        """Newest first."""
        condition = "blocks > 0" if sub_agents else "blocks > 0 AND parent = ''"
        return self.chats_where(condition, limit=limit)

    def all_chats(self) -> list[ChatInfo]:
        """Every chat, even one that has no blocks."""
        return self.chats_where("1")

    def children_of(self, chat_id: str, *, include_empty: bool = False) -> list[ChatInfo]:
        """The sub-agents that a chat started, newest first."""
        condition = "parent = ?" if include_empty else "parent = ? AND blocks > 0"
        return self.chats_where(condition, (chat_id,))

    def damaged_copies(self) -> list[Path]:
        """The databases that were set aside as damaged, newest first."""
        return database.set_aside_files(self.folder)

    def chats_where(
        self, condition: str, values: Sequence[Any] = (), limit: int = -1
    ) -> list[ChatInfo]:
        rows = self.db.execute(
            f"{_SELECT_CHATS} WHERE {condition} ORDER BY updated DESC, id LIMIT ?", (*values, limit)
        ).fetchall()
        chats, labels = [_chat_info(row) for row in rows], self.labels.by_chat()
        for chat in chats if labels else ():
            if label := labels.get(chat.id):
                chat.title = label.title or chat.title
                chat.starred, chat.tags = label.starred, label.tags
        return chats

    def is_source_file(self, path: Path) -> bool:
        held = "SELECT 1 FROM holdings WHERE path = ?"
        return bool(self.db.execute(held, (os.path.realpath(path),)).fetchall())

    def get(self, chat_id: str) -> ChatInfo | None:
        return next(iter(self.chats_where("id = ?", (chat_id,))), None)

    def find(self, name: str) -> ChatInfo:
        """The chat with this id, name or source id, or else the one that has it as a prefix."""
        name = name.encode("utf-8", "replace").decode()
        if chat := self.get(name):
            return chat
        near = self.chats_where(
            "blocks > 0 AND instr(id || source_id || name || aliases, ?)",
            (name.partition('"')[0].partition("\\")[0],),  # Aliases are JSON, which escapes these.
        )
        found = (
            [chat for chat in near if name == chat.name]
            or [chat for chat in near if name in _names(chat)]
            or [chat for chat in near if name and any(n.startswith(name) for n in _names(chat))]
        )
        if not found:
            raise NotFoundError(f"No chat is named '{name}'. `fieldterm list` shows them all.")
        if len(found) > 1:
            lines = [f"  {c.id}  {c.name}  {c.title[:50]}" for c in found[:_CANDIDATES_NAMED]]
            if len(found) > len(lines):
                lines.append(f"  and {len(found) - len(lines)} more")
            raise AmbiguousNameError("\n".join([f"'{name}' names {len(found)} chats:", *lines]))
        return found[0]

    def load(self, chat_id: str, earlier: Chat | None = None) -> Chat:
        """Given an `earlier` load of the same chat, it unpacks only the chunks that changed."""
        reusable = earlier.chunks if isinstance(earlier, _StoredChat) else {}
        with self.snapshot() as db:
            info = self.get(chat_id)
            if info is None:
                raise NotFoundError(f"The archive has no chat with the id '{chat_id}'.")
            (dropped,) = db.execute("SELECT dropped FROM chats WHERE id = ?", (chat_id,)).fetchone()
            fetch = _ToolTexts(self, chat_id).fetch
            unpacked: _Chunks = {}
            for number, packed in db.execute(
                "SELECT number, nodes FROM chunks WHERE chat = ? ORDER BY number", (chat_id,)
            ):
                key = chat_id, number, hash(packed)
                unpacked[key] = reusable.get(key) or chunks.unpack_lazily(
                    packed, partial(fetch, number, packed)
                )
        chat = _StoredChat(info, (node for nodes in unpacked.values() for node in nodes))
        chat.chunks = unpacked if dropped == "[]" else {}  # The marks below may not last.
        for node_id in msgspec.json.decode(dropped):
            for block in chat.nodes[node_id].blocks:
                block.dropped = True
        return chat

    def excerpt(self, info: ChatInfo, chunk: int = 0) -> Chat:
        """One chunk of a chat, as a chat: quick however long the whole is."""
        row = self.db.execute(
            "SELECT nodes FROM chunks WHERE chat = ? AND number = ?", (info.id, chunk)
        ).fetchone()
        if row is None:
            return Chat(info, [])
        fetch = partial(_ToolTexts(self, info.id).fetch, chunk, row[0])
        return Chat(info, chunks.unpack_lazily(row[0], fetch))

    def image_bytes(self, image: Image) -> bytes | None:
        if image.key:
            row = self.db.execute("SELECT data FROM blobs WHERE key = ?", (image.key,)).fetchone()
            return row[0] if row else None
        return _linked_bytes(image) if image.file else None

    def recent_projects(self, limit: int) -> list[str]:
        query = "SELECT project FROM chats GROUP BY project ORDER BY max(updated) DESC LIMIT ?"
        return [project for (project,) in self.db.execute(query, (limit,))]

    def roots(self) -> list[str]:
        """The paths that were given to `index`, in that order."""
        return [path for (path,) in self.db.execute("SELECT path FROM roots ORDER BY position")]

    def found_lenses(self, folder: str | None = None) -> "list[FoundLens]":
        """All of them, or those that Field filed under one folder name."""
        from fieldterm.chatlog.sources.reader import FoundLens

        condition, values = ("", ()) if folder is None else ("WHERE folder = ?", (folder,))
        rows = self.db.execute(
            f"SELECT folder, name, markup, record FROM found_lenses {condition} ORDER BY path",
            values,
        )
        return [FoundLens(*row) for row in rows]


_Chunks = dict[tuple[str, int, int], list[Node]]


class _StoredChat(Chat):
    chunks: _Chunks


class _ToolTexts:
    """Loads one chat's tool text a chunk at a time, and keeps the latest few."""

    def __init__(self, archive: Archive, chat_id: str) -> None:
        @lru_cache(maxsize=16)
        def load(number: int, loaded: bytes) -> list[str]:
            row = archive.db.execute(
                "SELECT nodes, tools FROM chunks WHERE chat = ? AND number = ?", (chat_id, number)
            ).fetchone()
            return chunks.tool_texts_for(loaded, *row) if row else []

        self._load = load

    def fetch(self, number: int, loaded: bytes, place: int) -> str:
        """`place` counts in `loaded`, the chunk's nodes as they were when the chat was opened."""
        texts = self._load(number, loaded)
        return texts[place] if texts else ""  # Forgotten while it was open.


def _chat_info(row: tuple[Any, ...]) -> ChatInfo:
    info = ChatInfo(**dict(zip(_FIELDS, row, strict=True)))
    info.aliases = tuple(msgspec.json.decode(row[_FIELDS.index("aliases")]))
    info.source_gone, info.forked, info.id_is_local = (
        bool(info.source_gone),
        bool(info.forked),
        False,
    )
    return info


def _names(chat: ChatInfo) -> tuple[str, ...]:
    return chat.id, chat.name, chat.source_id, *chat.aliases


def _linked_bytes(image: Image) -> bytes | None:
    import zipfile
    import zlib

    try:
        if not image.member:
            with open(image.file, "rb") as file:
                return file.read(MAX_LINE_BYTES)
        with zipfile.ZipFile(image.file) as export, export.open(image.member) as member:
            return member.read(MAX_LINE_BYTES)
    except (OSError, KeyError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error):
        return None
