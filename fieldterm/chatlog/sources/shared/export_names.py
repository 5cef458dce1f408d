"""File names and keys of the exports that have a `conversations.json`, to tell them apart."""

import re

from fieldterm.chatlog.sources.shared.json_keys import outer_keys

PART_NAME = re.compile(r"conversations(-[0-9]+)?\.json")
CHATGPT_KEY, CLAUDE_AI_KEY = "mapping", "chat_messages"
CHATGPT_UPLOADS = ("file-", "file_")
"""The prefixes of uploaded files. Such a file is an attachment, even if it is an export itself."""
# Every zip in a folder is tested for being an export, so the test must unpack little of it.
MAX_FILES_TRIED = 20
_DEEPSEEK_MESSAGE = re.compile(rb'"fragments"\s*:\s*\[\s*\{[^{}]*"REQUEST"')


def has_conversations_with(key: str, head: bytes) -> bool:
    """Whether a JSON file's outer objects, or those under `conversations`, have this key."""
    return key.encode() in head and bool({key, f"conversations.{key}"} & outer_keys(head))


def is_deepseek_mapping(head: bytes) -> bool:
    """Whether this is DeepSeek's `conversations.json`, whose chats also have a `mapping`."""
    if not has_conversations_with(CHATGPT_KEY, head):
        return False
    keys = {key.removeprefix("conversations.") for key in outer_keys(head)}
    if keys & {"current_node", "create_time"}:
        return False
    return "inserted_at" in keys or _DEEPSEEK_MESSAGE.search(head) is not None
