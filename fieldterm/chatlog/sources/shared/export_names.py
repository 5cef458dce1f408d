"""Claude.ai's and ChatGPT's exports use the same file names, and one zip may hold both."""

import re

from fieldterm.chatlog.sources.shared.json_keys import outer_keys

PART_NAME = re.compile(r"conversations(-[0-9]+)?\.json")
CHATGPT_KEY, CLAUDE_AI_KEY = "mapping", "chat_messages"
CHATGPT_UPLOADS = ("file-", "file_")
"""How the names of uploaded files begin. One is an attachment, even if it is itself an export."""
# Every zip in a folder is asked about, so little of a stranger's may be unpacked to answer.
MOST_FILES_TRIED = 20


def has_conversations_with(key: str, head: bytes) -> bool:
    return key.encode() in head and bool({key, f"conversations.{key}"} & outer_keys(head))
