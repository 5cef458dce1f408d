"""Cline's sessions, and the tasks of its extension, which Roo Code and Kilo Code write too."""

import re
from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.cline.detect import EXTENSIONS, is_session, is_task, source_of_task
from fieldterm.chatlog.sources.places import Place
from fieldterm.chatlog.sources.reader import Part, Reader, Reading
from fieldterm.chatlog.sources.shared.head import read_head
from fieldterm.chatlog.sources.shared.vscode import editor_places


class TaskReader(Reader):
    """Reads the tasks of one of the three extensions."""

    def __init__(self, name: str) -> None:
        self.name = name
        # Only `tasks` is named, because the folders beside it hold settings and keys.
        self.places = editor_places(f"globalStorage/{EXTENSIONS[name]}/tasks")

    def is_side_file(self, path: Path, head: bytes) -> bool:
        return path.name != "ui_messages.json" and EXTENSIONS[self.name] in path.parts

    def claims(self, path: Path, head: bytes) -> bool:
        return is_task(head) and source_of_task(path, head) == self.name

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.cline.task import read_task

        return read_task(self.name, reading)


class ClineReader(TaskReader):
    def __init__(self) -> None:
        super().__init__("cline")
        for folder in ("sessions", "tasks"):
            self.places += (
                Place("CLINE_DIR", f"data/{folder}", ("~/.cline",)),
                Place("CLINE_DATA_DIR", folder),
            )
        self.places += (Place("CLINE_SESSION_DATA_DIR", ""),)

    def is_side_file(self, path: Path, head: bytes) -> bool:
        is_log_of_hooks = path.suffix == ".jsonl" and ".cline" in path.parts
        return is_log_of_hooks or super().is_side_file(path, head)

    def resume_command(self, chat: ChatInfo) -> list[str]:
        is_of_session = chat.path.endswith(".messages.json")
        can_resume = is_of_session and re.fullmatch(r"\w[\w-]*", chat.source_id)
        return ["cline", "--id", chat.source_id] if can_resume else []

    def claims(self, path: Path, head: bytes) -> bool:
        return is_session(path, head) or super().claims(path, head)

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.cline.session import read_session

        if is_task(read_head(reading.path)):
            return super().read(reading)
        return read_session(reading)


READER = ClineReader()
