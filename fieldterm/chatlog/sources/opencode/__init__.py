"""OpenCode's sessions: its database, the JSON files that came before it, and its exports."""

import re
from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.places import Place
from fieldterm.chatlog.sources.reader import Part, Reader, Reading
from fieldterm.chatlog.sources.shared.foreign_database import MAGIC, has_tables

SOURCE = "opencode"
TABLES_1 = ("session", "message", "part")
TABLES_2 = ("session_v2", "session_message")
# The notice is on stderr, which people redirect along with the export.
EXPORT_NOTICE = re.compile(rb"\s*Exporting session: ?\w*\s*")
_EXPORT_OPENING = re.compile(rb'(?:%b|\s*)\{\s*"(?:info|messages)"\s*:' % EXPORT_NOTICE.pattern)
_EXPORT_SIGNS = (re.compile(rb'"info"\s*:\s*\{'), re.compile(rb'"(?:id|sessionID)"\s*:\s*"ses_'))
# Named one by one, since the folder that holds them also holds login tokens.
_CHANNELS = ("", "-stable", "-beta", "-next", "-dev", "-local")
_IN_DATA_FOLDER = (*(f"opencode{channel}.db" for channel in _CHANNELS), "storage/session")


class OpenCodeReader(Reader):
    name = SOURCE
    version = 2
    places = (
        *(
            Place("XDG_DATA_HOME", f"opencode/{below}", ("~/.local/share",), can_be_pulled=False)
            for below in _IN_DATA_FOLDER
        ),
        Place("OPENCODE_DB", "", can_be_pulled=False),
    )

    def is_side_file(self, path: Path, head: bytes) -> bool:
        """A damaged message or part is reported with its session."""
        return path.name.startswith(("msg_", "prt_")) and "storage" in path.parts[-6:]

    def resume_command(self, chat: ChatInfo) -> list[str]:
        can_resume = re.fullmatch(r"\w[\w-]*", chat.source_id)
        return ["opencode", "--session", chat.source_id] if can_resume else []

    def claims(self, path: Path, head: bytes) -> bool:
        if head.startswith(MAGIC):
            return has_tables(path, head, *TABLES_1) or has_tables(path, head, *TABLES_2)
        return _is_export(head) or _is_stored_session(path)

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources import read_head
        from fieldterm.chatlog.sources.opencode.database import read_database
        from fieldterm.chatlog.sources.opencode.files import read_export, read_stored_session

        head = read_head(reading.path)
        if head.startswith(MAGIC):
            return read_database(reading)
        return read_export(reading) if _is_export(head) else read_stored_session(reading)


def _is_export(head: bytes) -> bool:
    return bool(_EXPORT_OPENING.match(head)) and all(sign.search(head) for sign in _EXPORT_SIGNS)


def _is_stored_session(path: Path) -> bool:
    is_named_so = path.name.startswith("ses_") and path.suffix == ".json"
    # The oldest layout keeps the secret of a shared session under the same name.
    return is_named_so and path.parent.parent.name == "session" and path.parent.name != "share"


READER = OpenCodeReader()
