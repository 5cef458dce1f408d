"""What a document holds: its boxes, their chats, and the lenses that it wrote."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fieldterm.chatlog.limits import MAX_LINE_BYTES
from fieldterm.chatlog.sources.field.edn import EdnError, Tagged, parse_edn
from fieldterm.chatlog.sources.field.folder import Folder, Sidecar
from fieldterm.chatlog.sources.reader import FoundLens
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_text
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import read_text
from fieldterm.text import REPLACEMENT_CHARACTER, clean_text

TRANSCRIPT_SUFFIX = "_ai4_chat_history_.md"
SESSION_SUFFIX = "_ai4_session_.jsonl"
_LENS_FILE = re.compile(r"([A-Za-z0-9][A-Za-z0-9_-]{0,63})\.md")

Boxes = dict[str, dict[str, Any]]
"""Each box's properties, by its id."""


@dataclass(frozen=True, slots=True)
class BoxChat:
    box_id: str
    box_name: str
    transcript: Sidecar
    session: Sidecar


def read_boxes(folder: Folder) -> Boxes:
    """A broken `metadata.edn` is reported and gives no boxes."""
    path = folder.reading.path
    try:
        if path.stat().st_size > MAX_LINE_BYTES:
            raise EdnError(f"larger than {MAX_LINE_BYTES >> 20} MB")
        entries = as_dict(parse_edn("".join(folder.lines(Sidecar(path))))).get("boxes")
        if not isinstance(entries, list):
            raise EdnError("it has no list of boxes")
    except (EdnError, OSError) as error:
        folder.report(f"{path.name}: {describe(error)}; its chats are read without their names")
        return {}
    boxes: Boxes = {}
    for number, entry in enumerate(map(as_dict, entries), 1):
        if box_id := as_text(entry.get("id")):
            boxes[box_id] = as_dict(entry.get("properties"))
        else:
            folder.report(f"{path.name}: box {number} has no id")
    return boxes


def find_chats(folder: Folder, boxes: Boxes) -> list[BoxChat]:
    """The chats of the boxes and of any other transcripts in the folder, sorted by box id."""
    chats: dict[str, BoxChat] = {}
    for box_id, properties in boxes.items():
        transcript = _sidecar(folder, properties.get("ai4_chat_history"))
        session = _sidecar(folder, properties.get("ai4_session"))
        if _has_text(folder, transcript, session):
            chats[box_id] = BoxChat(box_id, as_text(properties.get("name")), transcript, session)
    taken = {chat.transcript.file for chat in chats.values()}
    for name in os.listdir(folder.path):
        stem = name.removesuffix(TRANSCRIPT_SUFFIX)
        if stem in (name, "") or (box_id := clean_text(stem, REPLACEMENT_CHARACTER)) in chats:
            continue
        transcript = Sidecar(folder.watch(name))
        if transcript.file is not None and transcript.file not in taken:
            session = Sidecar(folder.watch(stem + SESSION_SUFFIX))
            if _has_text(folder, transcript, session):
                chats[box_id] = BoxChat(box_id, "", transcript, session)
    return [chats[box_id] for box_id in sorted(chats)]


def _sidecar(folder: Folder, value: object) -> Sidecar:
    if not isinstance(value, Tagged):
        return Sidecar(inline=as_text(value))
    if value.tag == "afield/file":
        path, inline = as_text(value.value), ""
    elif value.tag == "afield/file-inline":
        fields = as_dict(value.value)
        path, inline = as_text(fields.get("path")), as_text(fields.get("inline"))
    else:
        folder.reading.unknown[f"#{value.tag}"] += 1
        return Sidecar()
    return Sidecar(folder.watch(path) if path else None, inline)


def _has_text(folder: Folder, *sidecars: Sidecar) -> bool:
    try:
        return not all(map(folder.is_blank, sidecars))
    except OSError:
        # Counting it keeps the other chats' names steady; reading it reports the cause.
        return True


def find_lenses(folder: Folder) -> Iterator[FoundLens]:
    for chat in _listing(folder, "lenses"):
        for file in _listing(folder, f"lenses/{chat}"):
            if not (name := _LENS_FILE.fullmatch(file)):
                continue
            stem = f"lenses/{chat}/{name[1]}"
            markup, record = _lens_text(folder, f"{stem}.md"), _lens_text(folder, f"{stem}.json")
            if markup is not None:
                yield FoundLens(
                    clean_text(chat, REPLACEMENT_CHARACTER), name[1], markup, record or ""
                )


def _listing(folder: Folder, relative: str) -> list[str]:
    path = folder.watch(relative)
    try:
        return sorted(os.listdir(path)) if path and path.is_dir() else []
    except OSError as error:
        folder.report(describe(error))
        return []


def _lens_text(folder: Folder, relative: str) -> str | None:
    path = folder.watch(relative)
    try:
        if path is None or not path.is_file():
            return None
        if path.stat().st_size > MAX_LINE_BYTES:
            raise FieldtermError(f"{relative}: larger than {MAX_LINE_BYTES >> 20} MB")
        return read_text(path)
    except (FieldtermError, OSError) as error:
        folder.report(describe(error))
        return None
