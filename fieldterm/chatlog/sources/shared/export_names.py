"""File names and keys of Claude.ai's and ChatGPT's exports, which one zip may hold together."""

import re

from fieldterm.chatlog.sources.shared.json_keys import outer_keys

PART_NAME = re.compile(r"conversations(-[0-9]+)?\.json")
CHATGPT_KEY, CLAUDE_AI_KEY = "mapping", "chat_messages"
CHATGPT_UPLOADS = ("file-", "file_")
"""The prefixes of uploaded files. Such a file is an attachment, even if it is an export itself."""
# Every zip in a folder is tested for being an export, so the test must unpack little of it.
MAX_FILES_TRIED = 20


def has_conversations_with(key: str, head: bytes) -> bool:
    """Whether a JSON file's outer objects, or those under `conversations`, have this key."""
    return key.encode() in head and bool({key, f"conversations.{key}"} & outer_keys(head))
