"""What a document holds: its boxes, their chats, and the lenses that it wrote."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fieldterm.chatlog.limits import MAX_LINE_BYTES
from fieldterm.chatlog.sources.field.edn import EdnError, Tagged, parse_edn
from fieldterm.chatlog.sources.field.folder import DocumentFolder, PropertyText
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
    """The chat of one box: its Markdown transcript, and the log of its tree of turns."""

    box_id: str
    box_name: str
    transcript: PropertyText
    session: PropertyText


def read_boxes(folder: DocumentFolder) -> Boxes:
    """Read the boxes in `metadata.edn`. If that is damaged, report it and return none."""
    path = folder.reading.path
    try:
        if path.stat().st_size > MAX_LINE_BYTES:
            raise EdnError(f"larger than {MAX_LINE_BYTES >> 20} MB")
        text = "".join(folder.lines(PropertyText(path)))
        entries = as_dict(parse_edn(text)).get("boxes")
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


def find_chats(folder: DocumentFolder, boxes: Boxes) -> list[BoxChat]:
    """Return the chats of the boxes and of any other transcripts here, sorted by box id."""
    chats: dict[str, BoxChat] = {}
    for box_id, properties in boxes.items():
        transcript = _property_text(folder, properties.get("ai4_chat_history"))
        session = _property_text(folder, properties.get("ai4_session"))
        if _has_text(folder, transcript, session):
            chats[box_id] = BoxChat(box_id, as_text(properties.get("name")), transcript, session)
    used_files = {chat.transcript.file for chat in chats.values()}
    for name in os.listdir(folder.path):
        if not name.endswith(TRANSCRIPT_SUFFIX):
            continue
        stem = name.removesuffix(TRANSCRIPT_SUFFIX)
        box_id = clean_text(stem, REPLACEMENT_CHARACTER)
        if not box_id or box_id in chats:
            continue
        transcript = PropertyText(folder.watch(name))
        if transcript.file is not None and transcript.file not in used_files:
            session = PropertyText(folder.watch(stem + SESSION_SUFFIX))
            if _has_text(folder, transcript, session):
                chats[box_id] = BoxChat(box_id, "", transcript, session)
    return [chats[box_id] for box_id in sorted(chats)]


def _property_text(folder: DocumentFolder, value: object) -> PropertyText:
    if not isinstance(value, Tagged):
        return PropertyText(inline=as_text(value))
    if value.tag == "afield/file":
        path, inline = as_text(value.value), ""
    elif value.tag == "afield/file-inline":
        fields = as_dict(value.value)
        path, inline = as_text(fields.get("path")), as_text(fields.get("inline"))
    else:
        folder.reading.unknown[f"#{value.tag}"] += 1
        return PropertyText()
    return PropertyText(folder.watch(path) if path else None, inline)


def _has_text(folder: DocumentFolder, *source_texts: PropertyText) -> bool:
    try:
        return not all(map(folder.is_blank, source_texts))
    except OSError:
        # Counting this chat keeps the others' names the same. Reading it will report the error.
        return True


def find_lenses(folder: DocumentFolder) -> Iterator[FoundLens]:
    for chat in _list_folder(folder, "lenses"):
        for file in _list_folder(folder, f"lenses/{chat}"):
            if not (name := _LENS_FILE.fullmatch(file)):
                continue
            stem = f"lenses/{chat}/{name[1]}"
            markup = _lens_text(folder, f"{stem}.md")
            record = _lens_text(folder, f"{stem}.json")
            if markup is not None:
                yield FoundLens(
                    clean_text(chat, REPLACEMENT_CHARACTER), name[1], markup, record or ""
                )


def _list_folder(folder: DocumentFolder, relative: str) -> list[str]:
    path = folder.watch(relative)
    try:
        return sorted(os.listdir(path)) if path and path.is_dir() else []
    except OSError as error:
        folder.report(describe(error))
        return []


def _lens_text(folder: DocumentFolder, relative: str) -> str | None:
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
