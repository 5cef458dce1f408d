"""Converts between the structs of `work_records` and the rows that every back end keeps."""

import struct
from collections.abc import Iterable, Sequence, Set
from typing import Any

from fieldterm.chatlog.store.work_records import ChangedFile, StoredEdit

REPORTED = -1
"""Stands for the chunk of evidence that a reader reported, and that no block shows."""
EDIT_COLUMNS = "chat, address, time, path, added, removed, full_path, position"
CHANGE_COLUMNS = "chat, path, address, time, length(added), length(removed)"
COMMIT_COLUMNS = "chat, address, time, hash, subject, position"
_HASH_BYTES = 4
_MIN_ABBREVIATION_LENGTH = 4

_Rows = Iterable[Sequence[Any]]


def stored_edits(rows: _Rows, with_lines: Set[int] | None = None) -> list[StoredEdit]:
    """Convert rows of `EDIT_COLUMNS`: all, or those that added or removed one of these lines."""
    edits = []
    for chat_id, address, time, path, packed_added, packed_removed, *rest in rows:
        added, removed = _unpack_hashes(packed_added), _unpack_hashes(packed_removed)
        if with_lines is None or not with_lines.isdisjoint(added + removed):
            edits.append(StoredEdit(chat_id, address, time, path, added, removed, *rest))
    return edits


def summed_changes(rows: _Rows) -> list[ChangedFile]:
    """Add up rows of `CHANGE_COLUMNS`, which come oldest first."""
    files: dict[tuple[str, str], ChangedFile] = {}
    for chat_id, path, address, time, added_bytes, removed_bytes in rows:
        if (chat_id, path) not in files:
            files[chat_id, path] = ChangedFile(chat_id, path, 0, 0, 0, time, address)
        file = files[chat_id, path]
        file.edits += 1
        file.added += added_bytes // _HASH_BYTES
        file.removed += removed_bytes // _HASH_BYTES
        file.last_time = time
    return list(files.values())


def values_by_chat(rows: _Rows) -> dict[str, list[str]]:
    """Group rows of a chat's id and a value."""
    by_chat: dict[str, list[str]] = {}
    for chat_id, value in rows:
        by_chat.setdefault(chat_id, []).append(value)
    return by_chat


def abbreviations(full_hash: str) -> list[str]:
    """Each form in which git may have printed a commit's hash."""
    return [full_hash[:length] for length in range(_MIN_ABBREVIATION_LENGTH, len(full_hash) + 1)]


def pack_hashes(hashes: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(hashes)}I", *hashes)


def _unpack_hashes(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // _HASH_BYTES}I", packed)
