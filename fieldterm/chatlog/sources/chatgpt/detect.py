"""Recognising a ChatGPT export's files by their first bytes. Claude.ai uses the same file names."""

import re
from pathlib import Path

from fieldterm.chatlog.sources.shared.export_names import (
    CLAUDE_AI_KEY,
    PART_NAME,
    has_conversations_with,
    is_deepseek_mapping,
)

MANIFEST = "export_manifest.json"
DISTINCTIVE_FILES = frozenset(
    {"chat.html", "message_feedback.json", "shared_conversations.json", MANIFEST}
)
"""Files that other programs' exports do not have."""
_JSON_START = re.compile(rb"\s*[\[{]")


def _has_key(head: bytes, key: bytes) -> bool:
    return re.search(rb'"%s"\s*:' % key, head) is not None


def holds_conversations(head: bytes) -> bool:
    if not (_JSON_START.match(head) and _has_key(head, b"mapping")):
        return False
    if has_conversations_with(CLAUDE_AI_KEY, head):  # A tool's input there may have any keys.
        return False
    if is_deepseek_mapping(head):
        return False
    if _has_key(head, b"current_node"):
        return True
    return _has_key(head, b"parent") and _has_key(head, b"message") and _has_key(head, b"author")


def is_manifest(name: str, head: bytes) -> bool:
    if not (head.lstrip().startswith(b"{") and b"conversations" in head):
        return False
    # A long list of media can push `logical_files` past the head.
    return (name == MANIFEST and not _has_key(head, b"data_files")) or (
        _has_key(head, b"logical_files") and _has_key(head, rb"conversations\.json")
    )


def is_empty_export(path: Path, head: bytes) -> bool:
    """Whether this is an empty export. One with `users.json` beside it is Claude.ai's."""
    return (
        PART_NAME.fullmatch(path.name) is not None
        and b"".join(head.split()) in (b"[]", b'{"conversations":[]}')
        and not path.with_name("users.json").exists()
    )
