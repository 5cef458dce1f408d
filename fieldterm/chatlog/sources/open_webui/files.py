"""One pass over an export, or over the database's table of chats. No other table is read."""

import zlib
from collections.abc import Iterator

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.sources.open_webui.chat import chat_of
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.changed_chats import read_changed_chats
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_text, parse_time
from fieldterm.chatlog.sources.shared.exports import conversations_in
from fieldterm.chatlog.sources.shared.foreign_database import open_read_only
from fieldterm.chatlog.sources.shared.input_files import InputFile
from fieldterm.chatlog.sources.shared.json_rows import bounded_bytes, object_in_row

_SHARED_COPY = "shared-"
"""The start of the `user_id` of the copy that is made when a chat is shared."""
_LIST_CHATS = f"""
    SELECT id, user_id, title, created_at, updated_at FROM chat
    WHERE typeof(id) = 'text' AND coalesce(user_id, '') NOT LIKE '{_SHARED_COPY}%'
"""


def read_export(reading: Reading, key: str) -> Iterator[Part]:
    accounts = set()
    for label, item in conversations_in([InputFile.from_path(reading.path)], key, reading):
        account = as_text(item.get("user_id"))
        if not account.startswith(_SHARED_COPY):
            accounts.add(account)
            yield from chat_of(item, as_dict(item.get("chat")) or item, label, reading)
    _warn_of_accounts(accounts, reading)


def read_database(reading: Reading) -> Iterator[Part]:
    with open_read_only(reading) as db:
        cursor = db.execute(_LIST_CHATS)
        names = [column[0] for column in cursor.description]
        items = {row[0]: dict(zip(names, row, strict=True)) for row in cursor}

        def chat_data(chat_id: str) -> bytes | None:
            query = f"SELECT {bounded_bytes('chat')} FROM chat WHERE id = ?"
            row = db.execute(query, (chat_id,)).fetchone()
            return (row[0] or b"") if row else None

        def read_chat(chat_id: str, chat_reading: Reading) -> Iterator[Part]:
            label = f"chat {chat_id}"
            data = chat_data(chat_id)
            if data is None:
                chat_reading.skipped.append(f"{label}: its id is not UTF-8")
            elif chat := object_in_row(data, label, chat_reading):
                yield from chat_of(items[chat_id], chat, label, chat_reading)

        newest = max((parse_time(item["updated_at"]) for item in items.values()), default=0)
        fingerprints = {}
        for chat_id, item in items.items():
            # Times are whole seconds, so the newest chat may change again and keep its time.
            is_newest = parse_time(item["updated_at"]) == newest
            checksum = zlib.crc32(chat_data(chat_id) or b"") if is_newest else 0
            fingerprints[chat_id] = short_id(f"{item}:{checksum}")
        yield from read_changed_chats(reading, fingerprints, read_chat)
    _warn_of_accounts({as_text(item["user_id"]) for item in items.values()}, reading)


def _warn_of_accounts(accounts: set[str], reading: Reading) -> None:
    count = len(accounts - {""})
    if count > 1:
        reading.skipped.append(
            f"no chat was left out, but they belong to {count} accounts, so some may not be yours"
        )
