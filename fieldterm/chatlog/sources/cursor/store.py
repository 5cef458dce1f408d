"""The CLI's `store.db`: one chat, as blobs that a root blob lists by their hashes."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterator

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.sources.cursor.chats import chat_info, in_parts, model_name
from fieldterm.chatlog.sources.cursor.messages import message_nodes, parts_of
from fieldterm.chatlog.sources.cursor.rows import Json
from fieldterm.chatlog.sources.reader import Part, Reading, SourceError
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_text, parse_time
from fieldterm.chatlog.sources.shared.foreign_database import open_read_only
from fieldterm.chatlog.sources.shared.json_rows import bounded_bytes, object_in_row
from fieldterm.chatlog.sources.shared.vscode import path_of_uri

_MESSAGE_FIELD, _LIST_FIELD, _WRAPPED_FIELD, _WORKSPACE_FIELD = 1, 2, 4, 9
_HASH_BYTES = 32
_VARINT = re.compile(rb"[\x80-\xff]{0,9}[\x00-\x7f]")
_VARINT_TYPE, _BYTES_TYPE = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_WORKSPACE_LINE = re.compile(r"^Workspace Path: (.+)", re.MULTILINE)


def read_store(reading: Reading) -> Iterator[Part]:
    with open_read_only(reading) as db:
        store = Store(db, reading)
        header = store.header
        chat = as_text(header.get("agentId")) or reading.path.absolute().parent.name
        parent = as_text(as_dict(header.get("subagentInfo")).get("parentAgentId"))
        info = chat_info(chat, store.folder(), header.get("name"), parent)
        info.created = parse_time(header.get("createdAt"))
        info.updated = max(info.created, reading.path.stat().st_mtime)
        model = model_name(header.get("lastUsedModel"))
        yield from in_parts(info, message_nodes(info, store.messages(chat), model, reading))


class Store:
    def __init__(self, db: sqlite3.Connection, reading: Reading) -> None:
        self._db = db
        self._reading = reading
        row = db.execute("SELECT CAST(value AS TEXT) FROM meta WHERE key = '0'").fetchone()
        try:
            self.header = object_in_row(bytes.fromhex(row[0]), "the header", reading)
        except (TypeError, ValueError) as error:
            raise SourceError("the chat's header is damaged") from error
        root_id = as_text(self.header.get("latestRootBlobId"))
        self._root = self._blob(root_id) if root_id else b""
        self.message_ids = self._listed_ids()

    def folder(self) -> str:
        for number, value in _fields(self._root):
            if number == _WORKSPACE_FIELD:
                return path_of_uri(value.decode("utf-8", "replace"))
        quiet = Reading(self._reading.path, self._reading.store_blob)
        for blob_id in self.message_ids[:2]:  # The system prompt, and a note about the machine.
            for part in parts_of(self._message(blob_id, quiet)):
                if line := _WORKSPACE_LINE.search(as_text(part.get("text"))):
                    return line[1].strip()
        return ""

    def messages(self, chat: str) -> Iterator[tuple[str, Json]]:
        """Yield each message with its node's id. Equal messages share a blob, so are counted."""
        seen: Counter[str] = Counter()
        for blob_id in self.message_ids:
            seen[blob_id] += 1
            if message := self._message(blob_id, self._reading):
                yield short_id(f"{chat}:{blob_id}:{seen[blob_id]}"), message

    def _listed_ids(self) -> list[str]:
        ids: list[str] = []
        lists_read = set()
        stack = _fields(self._root)[::-1]
        while stack:
            number, value = stack.pop()
            if len(value) != _HASH_BYTES:
                continue
            if number == _MESSAGE_FIELD:
                ids.append(value.hex())
            elif number == _LIST_FIELD and value not in lists_read:
                lists_read.add(value)
                stack += _fields(self._blob(value.hex()))[::-1]
        return ids

    def _message(self, blob_id: str, reading: Reading) -> Json:
        data = self._blob(blob_id)
        if not data.startswith(b"{"):
            data = dict(_fields(data)).get(_WRAPPED_FIELD, data)
        return object_in_row(data, f"message {blob_id[:12]}", reading)

    def _blob(self, blob_id: str) -> bytes:
        query = f"SELECT {bounded_bytes('data')} FROM blobs WHERE id = ?"
        row = self._db.execute(query, (blob_id,)).fetchone()
        problem = f"blob {blob_id[:12]}: it is missing"
        if row is None and problem not in self._reading.skipped:
            self._reading.skipped.append(problem)
        return row[0] if row and row[0] else b""


def _fields(data: bytes) -> list[tuple[int, bytes]]:
    """Return the number and bytes of each length-delimited protobuf field, up to any damage."""
    fields = []
    position = 0
    while tag := _VARINT.match(data, position):
        number, wire_type = divmod(_number(tag[0]), 8)
        if wire_type in _FIXED_SIZES:
            position = tag.end() + _FIXED_SIZES[wire_type]
            continue
        value = _VARINT.match(data, tag.end())
        if value is None or wire_type not in (_VARINT_TYPE, _BYTES_TYPE):
            break
        position = value.end()
        if wire_type == _BYTES_TYPE:
            position = min(len(data), position + _number(value[0]))
            fields.append((number, data[value.end() : position]))
    return fields


def _number(varint: bytes) -> int:
    return sum((byte & 0x7F) << (7 * place) for place, byte in enumerate(varint))
