"""Finding the conversations of an export, and saying what is missing from it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.sources.chatgpt import detect
from fieldterm.chatlog.sources.chatgpt.assets import Assets, is_asset_file
from fieldterm.chatlog.sources.chatgpt.conversation import read_conversation
from fieldterm.chatlog.sources.reader import Part, Reading, SourceError
from fieldterm.chatlog.sources.shared import exports, zips
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.export_names import (
    CHATGPT_KEY,
    CLAUDE_AI_KEY,
    MAX_FILES_TRIED,
    PART_NAME,
    has_conversations_with,
    is_deepseek_mapping,
)
from fieldterm.chatlog.sources.shared.head import ZIP_MAGIC, read_head
from fieldterm.chatlog.sources.shared.input_files import InputFile, find_files_near

_SMALL_ZIP_BYTES = 16 << 20
_EXPORT_NAME = re.compile("conversation|chatgpt|openai", re.IGNORECASE)


def is_export_zip(path: Path, head: bytes) -> bool:
    if any(detect.holds_conversations(start) for _, start in zips.first_entries(head)):
        return True
    try:
        with zips.open_zip(path, lambda problem: None, _may_be_export) as members:
            names = {member.base_name for member in members}
            if names & detect.DISTINCTIVE_FILES and any(map(PART_NAME.fullmatch, names)):
                return True
            files = [member for member in members if member.name.endswith(".json")]
            files.sort(key=lambda member: not PART_NAME.fullmatch(member.base_name))
            return any(detect.holds_conversations(file.head()) for file in files[:MAX_FILES_TRIED])
    except SourceError:
        # Claiming a broken download lets `read` say what is wrong with it.
        return _starts_like_export(head)


def _may_be_export(inner: InputFile) -> bool:
    """Whether an inner zip is worth unpacking to find out if it is an export."""
    if inner.size <= _SMALL_ZIP_BYTES or _EXPORT_NAME.search(inner.name):
        return True
    return _starts_like_export(inner.head())


def _starts_like_export(head: bytes) -> bool:
    for path, start in zips.first_entries(head):
        name = path.rpartition("/")[2]
        if (
            name in detect.DISTINCTIVE_FILES
            or is_asset_file(name)
            or detect.holds_conversations(start)
        ):
            return True
    return False


def read_export(reading: Reading) -> Iterator[Part]:
    path, head = reading.path, read_head(reading.path)
    if head.startswith(ZIP_MAGIC):
        yield from _read_zip(reading)
    elif detect.is_manifest(path.name, head) and not detect.holds_conversations(head):
        for name in _listed_parts(InputFile.from_path(path), reading):
            part = path.parent / name
            reading.companions.append(part)
            if not os.path.isfile(part):
                reading.skipped.append(_missing_part_message(name))
    else:
        assets = Assets(reading, lambda: _files_beside(reading))
        yield from _read_parts([InputFile.from_path(path)], assets, reading)


def _read_zip(reading: Reading) -> Iterator[Part]:
    with zips.open_zip(reading.path, reading.skipped.append) as members:
        names = {member.base_name for member in members}
        for manifest in (member for member in members if member.base_name == detect.MANIFEST):
            listed = _listed_parts(manifest, reading)
            reading.skipped += [_missing_part_message(name) for name in listed if name not in names]
        parts = exports.in_numeric_order([member for member in members if _is_part(member)])
        yield from _read_parts(parts, Assets(reading, lambda: members), reading)


def _is_part(member: InputFile) -> bool:
    """Whether a file in the zip is one of those that hold the conversations."""
    name = member.base_name
    if PART_NAME.fullmatch(name):
        head = member.head()
        return not (has_conversations_with(CLAUDE_AI_KEY, head) or is_deepseek_mapping(head))
    # An uploaded file is an attachment, even when it is itself an export.
    is_json = name.endswith(".json") and not is_asset_file(name)
    return is_json and detect.holds_conversations(member.head())


def _files_beside(reading: Reading) -> Iterator[InputFile]:
    folder = reading.path.parent
    # Images may still be arriving in an unpacked export. Other folders change for other reasons.
    if any((folder / name).exists() for name in detect.DISTINCTIVE_FILES):
        reading.companions.append(folder)
    return find_files_near(reading.path, is_asset_file)


def _read_parts(parts: list[InputFile], assets: Assets, reading: Reading) -> Iterator[Part]:
    has_chats = False
    for label, record in exports.conversations_in(parts, CHATGPT_KEY, reading):
        if chat := read_conversation(record, label, assets, reading):
            has_chats = True
            yield chat
    if not has_chats:
        reading.skipped.append("no conversations could be read from this ChatGPT export")


def _listed_parts(manifest: InputFile, reading: Reading) -> list[str]:
    """Return the names of the files of conversations that a manifest lists."""
    logical = as_dict(as_dict(manifest.read_json(reading.skipped.append)).get("logical_files"))
    listed = as_list(as_dict(logical.get("conversations.json")).get("files"))
    # Only the base name is used, so that a manifest cannot point elsewhere.
    names = (as_text(name).replace("\0", "").rpartition("/")[2] for name in listed)
    return [name for name in names if name.strip(".")]


def _missing_part_message(name: str) -> str:
    return f"{name} is listed in {detect.MANIFEST} but absent, so its conversations are missing"
