"""Aider's chat history: one Markdown file in each project, to which every run is appended."""

import re
from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.places import Place
from fieldterm.chatlog.sources.reader import Part, Reader, Reading

_FILE_NAME = ".aider.chat.history.md"
# An editor's mode line may stand above the first header.
_OPENING = re.compile(rb"\s*(?:-\*-.*\s+)?# aider chat started at \d{4}-")


class AiderReader(Reader):
    name = "aider"
    places = (Place("AIDER_CHAT_HISTORY_FILE", "", (f"~/{_FILE_NAME}",), can_be_pulled=False),)
    project_files = (_FILE_NAME,)

    def resume_command(self, chat: ChatInfo) -> list[str]:
        return ["aider", "--restore-chat-history"]

    def claims(self, path: Path, head: bytes) -> bool:
        return path.name == _FILE_NAME or bool(_OPENING.match(head))

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.aider.chats import read_history

        return read_history(reading)


READER = AiderReader()
