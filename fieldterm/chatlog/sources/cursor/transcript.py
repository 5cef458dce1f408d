"""An agent's transcript, which has no ids, results, models or tokens."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from glob import escape
from pathlib import Path, PurePosixPath

import msgspec

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.sources.cursor.chats import chat_info, in_parts
from fieldterm.chatlog.sources.cursor.detect import TRANSCRIPTS
from fieldterm.chatlog.sources.cursor.messages import message_nodes, parts_of
from fieldterm.chatlog.sources.cursor.rows import Json, Rows
from fieldterm.chatlog.sources.cursor.store import Store
from fieldterm.chatlog.sources.cursor.text_transcript import text_messages
from fieldterm.chatlog.sources.reader import Part, Reading, SourceError
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_text
from fieldterm.chatlog.sources.shared.foreign_database import peek_into
from fieldterm.chatlog.sources.shared.json_lines import JsonLines
from fieldterm.chatlog.sources.shared.vscode import editor_places
from fieldterm.text import REPLACEMENT_CHARACTER, clean_text

_DECODER = msgspec.json.Decoder(Json)
_PATH_ARGUMENTS = ("working_directory", "path", "target_directory", "file_path")


def read_transcript(reading: Reading) -> Iterator[Part]:
    path = reading.path.absolute()
    chat = _text(path.stem)
    project = next((folder.parent for folder in path.parents if folder.name == TRANSCRIPTS), None)
    if project and _has_richer_copy(chat, path, project.parent.parent):
        return
    slug = _text(project.name) if project else ""
    folder = _folder(slug, _messages(Reading(path, reading.store_blob))) if slug else ""
    parent = _text(path.parent.parent.name) if path.parent.name == "subagents" else ""
    info = chat_info(chat, folder, parent=parent)
    if slug and not folder:
        info.project = slug
        info.name = f"{slug}/{info.name.rpartition('/')[2]}"
    for part in in_parts(
        info, message_nodes(info, _with_ids(chat, _messages(reading)), "", reading)
    ):
        info.updated = info.updated or path.stat().st_mtime
        yield part
    reading.offset = 0  # A rewind rewrites the file, so it is always read whole.


def _text(name: str) -> str:
    return clean_text(name, REPLACEMENT_CHARACTER)


def _messages(reading: Reading) -> Iterator[Json]:
    if reading.path.suffix == ".txt":
        yield from text_messages(reading)
        return
    for batch in JsonLines(reading, _DECODER).batches():
        for line in batch:
            yield as_dict(line.get("message")) | line


def _with_ids(chat: str, messages: Iterable[Json]) -> Iterator[tuple[str, Json]]:
    """Give each message an id from its place in its turn, and the requests up to there.

    A line number alone would give a cited address to other words after a rewind.
    """
    turn, number = chat, 0
    for message in messages:
        if message.get("role") == "user":
            request = "".join(as_text(part.get("text")) for part in parts_of(message))
            turn, number = short_id(f"{chat}:{turn}:{request}"), 0
        yield short_id(f"{turn}:{number}"), message
        number += 1


def _folder(slug: str, messages: Iterable[Json]) -> str:
    """Return the folder in a call's path that has this slug, which cannot itself be reversed."""
    wanted = _slug(slug)
    for message in messages:
        for part in parts_of(message):
            for key in _PATH_ARGUMENTS:
                path = PurePosixPath(as_text(as_dict(part.get("input")).get(key))[:1000])
                for folder in (path, *path.parents):
                    if path.is_absolute() and _slug(str(folder)) == wanted:
                        return str(folder)
    return ""


def _slug(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", path).strip("-")


def _has_richer_copy(chat: str, path: Path, dot_cursor: Path) -> bool:
    """Whether another store in the same home folder has the chat, so that it is read from there."""
    if path.suffix == ".txt":
        newer = (path.with_suffix(".jsonl"), path.parent / chat / f"{chat}.jsonl")
        if any(copy.exists() for copy in newer):
            return True
    home = dot_cursor.parent
    quiet = Reading(path, lambda key, data: None)
    stores = [dot_cursor / "acp-sessions" / chat / "store.db"]
    for folder in (dot_cursor, home / ".config/cursor"):
        stores += folder.glob(f"chats/*/{escape(chat)}/store.db")
    for store in stores:
        with suppress(SourceError, OSError), peek_into(store) as db:
            if Store(db, quiet).message_ids:
                return True
    for database in _editor_databases(home):
        with suppress(SourceError, OSError), peek_into(database) as db:
            if Rows(db).row_ids(f"bubbleId:{chat}:"):
                return True
    return False


def _editor_databases(home: Path) -> Iterator[Path]:
    for place in editor_places("globalStorage/state.vscdb", ("Cursor",)):
        if override := os.environ.get(place.variable):
            yield Path(override, place.below)
        for folder in place.defaults:
            yield home / folder.removeprefix("~/") / place.below
