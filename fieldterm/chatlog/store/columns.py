"""How a chat is laid out in the columns of the `chats` table, and how its marks are packed."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store.counts import Activity, ChatCounts
from fieldterm.chatlog.store.records import ChatChange, ChatDescription, FileSignatures

CHAT_TITLE = "coalesce(nullif(given_title, ''), hinted_title, opening)"
"""The title that the source gave, or else one that another file gave, or else the first words."""

# A long chat is stored in several steps and counted in the last. Until then, lists leave it out.
NEW_CHAT_COLUMNS = {
    "blocks": 0,
    "chars": 0,
    "user_turns": 0,
    "branches": 0,
    "tool_calls": 0,
    "failures": 0,
    "input_tokens": 0,
    "output_tokens": 0,
    "created": 0,
    "updated": 0,
    "opening": "",
    "dropped": "[]",
}

_MARK_BYTES = 6
_UNSTORED_FIELDS = (
    "project_names",
    "root",
    "id_is_local",
    "git_branches",
    "git_remotes",
    "git_commits",
    "starred",
    "tags",
)
_FIELDS = [name for name in ChatInfo.__struct_fields__ if name not in _UNSTORED_FIELDS]


def chat_info_columns(**expressions: str) -> str:
    """The columns that `chat_info` converts, given the SQL for the fields that have no column."""
    expressions = {"title": CHAT_TITLE, "order": "sort_key"} | expressions
    return ", ".join(expressions.get(name, name) for name in _FIELDS)


def chat_info(row: Sequence[Any]) -> ChatInfo:
    """Convert a row of `chat_info_columns`."""
    fields = dict(zip(_FIELDS, row, strict=True))
    fields["aliases"] = tuple(msgspec.json.decode(fields["aliases"]))
    fields["forked"] = bool(fields["forked"])
    fields["source_gone"] = bool(fields["source_gone"])
    return ChatInfo(**fields)


def json_text(value: object) -> str:
    """A value as JSON, for a text column or a parameter."""
    return msgspec.json.encode(value).decode()


def changed_columns(change: ChatChange) -> dict[str, Any]:
    """The new value of each column that a change sets."""
    columns: dict[str, Any] = {"revision": change.revision + 1}
    if change.description is not None:
        columns |= _description_columns(change.description)
    if change.counts is not None:
        columns |= _count_columns(change.counts)
    if change.created is not None:
        columns["created"] = change.created
    if change.updated is not None:
        columns["updated"] = change.updated
    if change.dropped_nodes is not None:
        columns["dropped"] = json_text(change.dropped_nodes)
    if change.hinted_title is not None:
        columns["hinted_title"] = change.hinted_title
    return columns


def activity_columns(activity: Activity) -> dict[str, Any]:
    return {
        "input_tokens": activity.input_tokens,
        "output_tokens": activity.output_tokens,
        "activity": msgspec.msgpack.encode(activity),
    }


def pack_marks(marks: Iterable[str]) -> bytes:
    """A mark is a short id in hexadecimal, by which a title hint names a chat."""
    return bytes.fromhex("".join(marks))


def unpack_marks(packed: bytes) -> list[str]:
    return packed.hex(" ", _MARK_BYTES).split()


def _description_columns(description: ChatDescription) -> dict[str, Any]:
    columns = {
        "source": description.source,
        "source_id": description.source_id,
        "name": description.name,
        "aliases": json_text(description.aliases),
        "project": description.project,
        "folder": description.folder,
        "parent": description.parent,
        "head": description.head,
        "forked": description.forked,
        "sort_key": description.order,
        "path": description.path,
    }
    if description.title is not None:
        columns["given_title"] = description.title
    return columns


def _count_columns(counts: ChatCounts) -> dict[str, Any]:
    return {
        "blocks": counts.blocks,
        "chars": counts.chars,
        "user_turns": counts.user_turns,
        "branches": counts.branches,
        "tool_calls": counts.tool_calls,
        "failures": counts.failures,
        "opening": counts.opening or "(untitled)",
        **activity_columns(counts.activity),
    }


def as_signatures(rows: Iterable[Sequence[str]]) -> FileSignatures:
    """Each row has a file's path, its signature, and its companions as JSON if it has any."""
    found = FileSignatures({}, {})
    for path, signature, companions in rows:
        found.files[path] = signature
        if companions:
            found.companions[path] = msgspec.json.decode(companions)
    return found
