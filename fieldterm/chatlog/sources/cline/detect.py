"""Recognising the files of Cline and its forks."""

import re
from pathlib import Path

EXTENSIONS = {
    "cline": "saoudrizwan.claude-dev",
    "roo": "rooveterinaryinc.roo-cline",
    "kilo": "kilocode.kilo-code",
}
"""Each source's extension, whose id names its folder in an editor's storage."""

_FIRST_RECORD = re.compile(rb'\s*\[\s*\{\s*"(?:ts|type|say|ask|text|conversationHistoryIndex)"')
_RECORD_TYPE = re.compile(rb'"type"\s*:\s*"(?:say|ask)"')
_SESSION_AGENT = re.compile(rb'"agent"\s*:\s*"(?:lead|subagent|teammate)"')


def is_task(head: bytes) -> bool:
    return bool(_FIRST_RECORD.match(head) and _RECORD_TYPE.search(head))


def is_session(path: Path, head: bytes) -> bool:
    if not head.lstrip().startswith(b"{"):
        return False
    before_messages, has_messages, _ = head.partition(b'"messages"')
    if path.name.endswith(".messages.json") and (has_messages or b'"sessionId"' in head):
        return True
    return bool(has_messages and _SESSION_AGENT.search(before_messages))


def source_of_task(path: Path, head: bytes) -> str:
    """The three write the same records, so a task's folder is the best sign of its program."""
    for source, extension in EXTENSIONS.items():
        if extension in path.parts:
            return source
    return "roo" if rb"\"apiProtocol\"" in head else "cline"
