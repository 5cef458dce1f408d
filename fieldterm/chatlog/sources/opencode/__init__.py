"""OpenCode's sessions: its database, the JSON files that came before it, and its exports."""

import re
from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.opencode.detect import (
    SOURCE,
    is_database,
    is_export,
    is_stored_session,
)
from fieldterm.chatlog.sources.places import Place
from fieldterm.chatlog.sources.reader import Part, Reader, Reading
from fieldterm.chatlog.sources.shared.foreign_database import SQLITE_MAGIC
from fieldterm.chatlog.sources.shared.head import read_head

# The files are named one by one, because their folder also holds login tokens.
_CHANNELS = ("", "-stable", "-beta", "-next", "-dev", "-local")
_IN_DATA_FOLDER = (*(f"opencode{channel}.db" for channel in _CHANNELS), "storage/session")


class OpenCodeReader(Reader):
    name = SOURCE
    start_command = ("opencode", "--prompt")
    version = 2
    places = (
        *(
            Place("XDG_DATA_HOME", f"opencode/{below}", ("~/.local/share",), can_be_pulled=False)
            for below in _IN_DATA_FOLDER
        ),
        Place("OPENCODE_DB", "", can_be_pulled=False),
    )

    def is_side_file(self, path: Path, head: bytes) -> bool:
        """Message and part files are read with their session, which reports any damage."""
        return path.name.startswith(("msg_", "prt_")) and "storage" in path.parts[-6:]

    def resume_command(self, chat: ChatInfo) -> list[str]:
        can_resume = re.fullmatch(r"\w[\w-]*", chat.source_id)
        return ["opencode", "--session", chat.source_id] if can_resume else []

    def claims(self, path: Path, head: bytes) -> bool:
        if head.startswith(SQLITE_MAGIC):
            return is_database(path, head)
        return is_export(head) or is_stored_session(path)

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.opencode.database import read_database
        from fieldterm.chatlog.sources.opencode.files import read_export, read_stored_session

        head = read_head(reading.path)
        if head.startswith(SQLITE_MAGIC):
            return read_database(reading)
        return read_export(reading) if is_export(head) else read_stored_session(reading)


READER = OpenCodeReader()
