"""What the tests of the storage interface have in common."""

import base64

from tests.claude_logs import ClaudeLog

PICTURE = b"\x89PNG\r\n\x1a\n\0 not much of a picture"


def ids_of(chats):
    return [chat.id for chat in chats]


def no_image(key):
    return None


def picture_chat(session):
    log = ClaudeLog(session)
    data = base64.b64encode(PICTURE).decode()
    source = {"type": "base64", "media_type": "image/png", "data": data}
    log.turn([{"type": "text", "text": "What is this?"}, {"type": "image", "source": source}])
    return log
