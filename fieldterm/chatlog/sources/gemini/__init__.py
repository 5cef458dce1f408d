"""Gemini CLI's chats: a `.json` document, or a `.jsonl` list of changes to one."""

import re
from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.gemini.message import SOURCE
from fieldterm.chatlog.sources.places import Place
from fieldterm.chatlog.sources.reader import Part, Reader, Reading
from fieldterm.chatlog.sources.shared.json_keys import outer_keys

_TEMPORARY_SUFFIX = re.compile(r"\.(?:tmp|unreadable)-\d+")
_DISTINCTIVE_JSON = re.compile(rb'"type"\s*:\s*"gemini"|"\$(?:set|rewindTo)"\s*:')


class GeminiReader(Reader):
    name = SOURCE
    start_command = ("gemini", "--prompt-interactive")
    version = 2
    places = (Place("GEMINI_CLI_HOME", ".gemini/tmp", ("~",)),)

    def is_side_file(self, path: Path, head: bytes) -> bool:
        """Whether the file is in `.gemini/tmp/`, but not in a project's `chats/` folder."""
        _, found, relative = path.as_posix().rpartition("/.gemini/tmp/")
        return bool(found) and relative.split("/")[1:2] != ["chats"]

    def resume_command(self, chat: ChatInfo) -> list[str]:
        can_resume = not chat.parent and re.fullmatch(r"\w[\w-]*", chat.source_id)
        return ["gemini", "--resume", chat.source_id] if can_resume else []

    def claims(self, path: Path, head: bytes) -> bool:
        if _TEMPORARY_SUFFIX.fullmatch(path.suffix) or self.is_side_file(path, head):
            return False
        may_have_header = head.lstrip()[:1] == b"{" and b'"projectHash"' in head
        if may_have_header and outer_keys(head) >= {"projectHash", "sessionId"}:
            return True
        # The header may be damaged, so the path and the later lines can also identify a chat.
        has_chat_path = path.suffix.lower() in (".json", ".jsonl") and "chats" in path.parts[-3:-1]
        return has_chat_path and bool(_DISTINCTIVE_JSON.search(head))

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.gemini.session import read_session

        return read_session(reading)


READER = GeminiReader()
