"""Recognising DeepSeek's layouts by a file's first bytes."""

from fieldterm.chatlog.sources.shared.export_names import is_deepseek_mapping
from fieldterm.chatlog.sources.shared.json_keys import outer_keys


def layout_key(head: bytes) -> str:
    """Return the key that each chat has in this file, or "" if the file is not DeepSeek's."""
    if b'"inserted_at"' not in head and b'"fragments"' not in head:
        return ""
    if is_deepseek_mapping(head):
        return "mapping"
    keys = outer_keys(head)
    if {"messages.fragments", "messages.parent_id"} <= keys:
        return "messages"
    if {"messages", "current_message_id", "inserted_at"} <= keys:
        return "messages"
    if "data.biz_data" in keys and b'"message_id"' in head:
        return "data"
    return ""
