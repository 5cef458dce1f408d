"""One conversation, in any of the layouts, as a tree of messages."""

from collections.abc import Iterator
from typing import Any

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import Image
from fieldterm.chatlog.sources.deepseek.fragments import blocks_of
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.attachments import Attachments
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text, parse_time
from fieldterm.chatlog.sources.shared.input_files import InputFile
from fieldterm.chatlog.sources.shared.message_tree import Message, chat_of, web_chat_info


def read_conversation(
    record: dict[str, Any], label: str, file: InputFile, attachments: Attachments, reading: Reading
) -> Iterator[Part]:
    if page := as_dict(as_dict(record.get("data")).get("biz_data")):
        listed = page.get("chat_messages") or page.get("messages")
        record = {**page, **as_dict(page.get("chat_session")), "messages": listed}
    if not isinstance(record.get("mapping", record.get("messages")), dict | list):
        reading.skipped.append(f"{label}: its messages are damaged")
        return
    entries = list(_entries(record))
    source_id = as_text(record.get("id")) or short_id(repr(entries[:2]))

    def key(number: object) -> str:
        return f"{source_id}:{number}"  # The numbers start again in each chat.

    def find_picture(name: str) -> Image | None:
        return attachments.picture(file, f"{source_id}_files/{name}", name)

    messages = []
    for number, parent, source in entries:
        if source is not None and not _is_well_formed(source):
            reading.skipped.append(f"{label}: message {str(number)[:40]} is damaged")
        source = as_dict(source)
        blocks = blocks_of(source, find_picture, reading.unknown)
        message = Message(key(number), key(parent), blocks, parse_time(source.get("inserted_at")))
        if not any(block.kind == "user" for block in blocks):
            message.model = as_text(source.get("model"))
        messages.append(message)
    info = web_chat_info("deepseek", source_id, as_text(record.get("title")))
    info.created = parse_time(record.get("inserted_at"))
    info.updated = parse_time(record.get("updated_at"))
    yield from chat_of(info, messages, reading, key(record.get("current_message_id")))


def _entries(record: dict[str, Any]) -> Iterator[tuple[object, object, object]]:
    """Yield each message's number, its parent's number and the message, in order of number."""
    mapping = as_dict(record.get("mapping"))
    for number in sorted(mapping, key=lambda number: number.zfill(20)):
        entry = mapping[number]
        if isinstance(entry, dict):
            yield number, entry.get("parent"), entry.get("message")
        else:
            yield number, None, entry
    for position, message in enumerate(as_list(record.get("messages"))):
        fields = as_dict(message)
        own_number = fields.get("id", fields.get("message_id", f"#{position}"))
        yield own_number, fields.get("parent_id"), message


def _is_well_formed(source: object) -> bool:
    if not isinstance(source, dict):
        return False
    fragments = source.get("fragments") or []
    return isinstance(fragments, list) and all(
        isinstance(fragment, dict) and isinstance(fragment.get("content"), str | None)
        for fragment in fragments
    )
