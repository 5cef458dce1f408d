"""Recognising each of the layouts in which OpenCode has kept its sessions."""

import re
from pathlib import Path

from fieldterm.chatlog.sources.shared.foreign_database import has_tables

SOURCE = "opencode"
TABLES_1 = ("session", "message", "part")
"""The tables of OpenCode 1.x."""
TABLES_2 = ("session_v2", "session_message")
"""The tables of OpenCode 2.x."""
EXPORT_NOTICE = re.compile(rb"\s*Exporting session: ?\w*\s*")
"""OpenCode writes this to stderr, which people redirect along with the export."""
_EXPORT_START = re.compile(rb'(?:%b|\s*)\{\s*"(?:info|messages)"\s*:' % EXPORT_NOTICE.pattern)
_INFO_KEY = re.compile(rb'"info"\s*:\s*\{')
_SESSION_ID = re.compile(rb'"(?:id|sessionID)"\s*:\s*"ses_')


def is_database(path: Path, head: bytes) -> bool:
    return has_tables(path, head, *TABLES_1) or has_tables(path, head, *TABLES_2)


def is_export(head: bytes) -> bool:
    return bool(_EXPORT_START.match(head) and _INFO_KEY.search(head) and _SESSION_ID.search(head))


def is_stored_session(path: Path) -> bool:
    """Whether this is a session's file in the storage folders that came before the database."""
    has_session_name = path.name.startswith("ses_") and path.suffix == ".json"
    # The oldest layout keeps the secret of a shared session under the same name.
    return has_session_name and path.parent.parent.name == "session" and path.parent.name != "share"
