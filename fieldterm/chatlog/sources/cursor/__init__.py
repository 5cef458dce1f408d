"""Cursor's chats: the editor's databases, the CLI's stores, and the transcripts of both."""

import re
from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.cursor import detect
from fieldterm.chatlog.sources.places import Place
from fieldterm.chatlog.sources.reader import Part, Reader, Reading
from fieldterm.chatlog.sources.shared.foreign_database import SQLITE_MAGIC
from fieldterm.chatlog.sources.shared.head import read_head
from fieldterm.chatlog.sources.shared.vscode import editor_places


class CursorReader(Reader):
    name = detect.SOURCE
    start_command = ("cursor-agent",)
    # The editor's database also holds sign-in tokens, so no database is copied between machines.
    places = (
        *editor_places("globalStorage/state.vscdb", ("Cursor",), can_be_pulled=False),
        *editor_places("workspaceStorage/*/state.vscdb", ("Cursor",), can_be_pulled=False),
        Place("", "chats", ("~/.cursor", "~/.config/cursor"), can_be_pulled=False),
        Place("", "acp-sessions", ("~/.cursor",), can_be_pulled=False),
        Place("", f"projects/*/{detect.TRANSCRIPTS}", ("~/.cursor",)),
    )

    def resume_command(self, chat: ChatInfo) -> list[str]:
        """Only the CLI can resume a chat, and only one that it has a store for."""
        if chat.path.endswith("/store.db") and re.fullmatch(r"\w[\w-]*", chat.source_id):
            return ["cursor-agent", "--resume", chat.source_id]
        return []

    def claims(self, path: Path, head: bytes) -> bool:
        if head.startswith(SQLITE_MAGIC):
            return detect.is_editor_database(path, head) or detect.is_store(path, head)
        return detect.is_transcript(path, head)

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.cursor.editor import read_editor_database
        from fieldterm.chatlog.sources.cursor.store import read_store
        from fieldterm.chatlog.sources.cursor.transcript import read_transcript

        head = read_head(reading.path)
        if not head.startswith(SQLITE_MAGIC):
            return read_transcript(reading)
        if detect.is_store(reading.path, head):
            return read_store(reading)
        return read_editor_database(reading)


READER = CursorReader()
