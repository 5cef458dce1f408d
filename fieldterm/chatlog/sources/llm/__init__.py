"""The `logs.db` of Simon Willison's `llm`."""

from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.places import Place
from fieldterm.chatlog.sources.reader import Part, Reader, Reading
from fieldterm.chatlog.sources.shared.foreign_database import has_tables

_FOLDER = "io.datasette.llm"
_TELLING_TABLES = (
    ("_llm_migrations", "responses"),
    ("_llm_migrations", "turns"),
    ("turns", "threads", "parts", "fragments"),
)


class LlmReader(Reader):
    name = "llm"
    # Only the file is named, because the API keys are in the same folder.
    places = (
        Place(
            "LLM_USER_PATH",
            "logs.db",
            (f"~/Library/Application Support/{_FOLDER}",),
            can_be_pulled=False,
        ),
        Place("XDG_CONFIG_HOME", f"{_FOLDER}/logs.db", ("~/.config",), can_be_pulled=False),
    )

    def claims(self, path: Path, head: bytes) -> bool:
        return any(has_tables(path, head, *names) for names in _TELLING_TABLES)

    def resume_command(self, chat: ChatInfo) -> list[str]:
        return ["llm", "chat", f"--cid={chat.source_id}", f"--database={chat.path}"]

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.llm.chats import read_database

        return read_database(reading)


READER = LlmReader()
