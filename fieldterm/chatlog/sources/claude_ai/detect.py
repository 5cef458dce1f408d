"""Recognising a Claude.ai export's files by their first bytes. ChatGPT uses the same file names."""

import re
from pathlib import Path

from fieldterm.chatlog.sources.shared.export_names import (
    CLAUDE_AI_KEY,
    PART_NAME,
    has_conversations_with,
)
from fieldterm.chatlog.sources.shared.json_keys import outer_keys

SOURCE = "claude-ai"
ACCOUNT_FILE = "users.json"
ZIP_WITHOUT_CHATS = re.compile(r"(projects|memories|users|\w*metadata)-[0-9]{3}\.zip")
"""Matches the zips of a split export that hold no chats."""


def holds_conversations(head: bytes) -> bool:
    return has_conversations_with(CLAUDE_AI_KEY, head)


def is_manifest(head: bytes) -> bool:
    """Whether this is the list of download links that a split export first arrives as."""
    return b'"data_files"' in head and b"conversations" in head and "data_files" in outer_keys(head)


def is_empty_export(path: Path, head: bytes) -> bool:
    return (
        PART_NAME.fullmatch(path.name) is not None
        and b"".join(head.split()) == b"[]"
        and path.with_name(ACCOUNT_FILE).exists()
    )
