"""Finding the conversations of an export, and saying why there are none."""

from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.sources.claude_ai import detect
from fieldterm.chatlog.sources.claude_ai.conversation import EMPTY_CONVERSATION, read_conversation
from fieldterm.chatlog.sources.reader import Part, Reading, SourceError
from fieldterm.chatlog.sources.shared import exports, zips
from fieldterm.chatlog.sources.shared.export_names import (
    CHATGPT_KEY,
    CHATGPT_UPLOADS,
    CLAUDE_AI_KEY,
    MAX_FILES_TRIED,
    PART_NAME,
    has_conversations_with,
)
from fieldterm.chatlog.sources.shared.head import ZIP_MAGIC, read_head
from fieldterm.chatlog.sources.shared.input_files import InputFile


def is_export_zip(path: Path, head: bytes) -> bool:
    try:
        with zips.open_zip(path, lambda problem: None, _is_inner_export) as members:
            files = _json_files(members)
            files.sort(key=lambda file: not PART_NAME.fullmatch(file.base_name))
            if any(detect.holds_conversations(file.head()) for file in files[:MAX_FILES_TRIED]):
                return True
            return {detect.ACCOUNT_FILE, "conversations.json"} <= {file.base_name for file in files}
    except SourceError:
        # Claiming a broken download lets `read` say what is wrong with it.
        return _starts_like_export(head)


def _is_inner_export(inner: InputFile) -> bool:
    return not _is_chatgpt_upload(inner) and _starts_like_export(inner.head())


def _starts_like_export(head: bytes) -> bool:
    return any(
        name.rpartition("/")[2] == detect.ACCOUNT_FILE or detect.holds_conversations(start)
        for name, start in zips.first_entries(head)
    )


def _is_chatgpt_upload(member: InputFile) -> bool:
    """A ChatGPT export stays one even if a Claude.ai export was uploaded in it."""
    return member.base_name.startswith(CHATGPT_UPLOADS)


def _json_files(members: list[InputFile]) -> list[InputFile]:
    return [
        file for file in members if file.name.endswith(".json") and not _is_chatgpt_upload(file)
    ]


def _is_part(file: InputFile) -> bool:
    """Whether a file in the zip is one of those that hold the conversations."""
    head = file.head()
    if detect.holds_conversations(head):
        return True
    has_part_name = PART_NAME.fullmatch(file.base_name) is not None
    return has_part_name and not has_conversations_with(CHATGPT_KEY, head)


def read_export(reading: Reading) -> Iterator[Part]:
    head = read_head(reading.path)
    if head.startswith(ZIP_MAGIC):
        with zips.open_zip(reading.path, reading.skipped.append, _is_inner_export) as members:
            parts = list(filter(_is_part, _json_files(members)))
            yield from _read_parts(exports.in_numeric_order(parts), reading)
    elif detect.is_manifest(head) and not detect.holds_conversations(head):
        _ask_for_download(reading)
    else:
        yield from _read_parts([InputFile.from_path(reading.path)], reading)


def _ask_for_download(reading: Reading) -> None:
    """Tell the user to download the chats. No link is quoted, as each gives access to them."""
    names = ("conversations-000.zip", "conversations-000", "conversations.json")
    downloads = [reading.path.with_name(name) for name in names]
    reading.companions += downloads
    if not any(path.exists() for path in downloads):
        reading.skipped.append(
            "this is a Claude.ai export's list of links, with no chats in it; download"
            f" {names[0]} (and any later conversations zip) from it, and index that"
        )


def _read_parts(parts: list[InputFile], reading: Reading) -> Iterator[Part]:
    has_chats = False
    for label, record in exports.conversations_in(parts, CLAUDE_AI_KEY, reading):
        if chat := read_conversation(record, label, reading):
            has_chats = True
            yield chat
    if has_chats:
        return
    if empty_count := reading.unknown[EMPTY_CONVERSATION]:
        reading.skipped.append(
            f"this Claude.ai export has only empty conversations ({empty_count})"
        )
    else:
        reading.skipped.append("no conversations could be read from this Claude.ai export")
