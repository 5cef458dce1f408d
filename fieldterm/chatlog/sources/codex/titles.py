"""The names of threads, which Codex keeps outside their rollouts.

They are given as hints, so that renaming one thread does not mean reading every rollout again.
"""

import os
import sqlite3
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path

from fieldterm.chatlog.addresses import chat_id
from fieldterm.chatlog.sources.codex.paths import INDEX_NAME, home_of
from fieldterm.chatlog.sources.codex.records import DECODER, SOURCE
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_text
from fieldterm.chatlog.sources.shared.json_lines import JsonLines


def read_title_index(reading: Reading) -> None:
    """Give a title hint for every thread in Codex's index of names."""
    reading.title_hints.update(_names(reading))
    reading.offset = 0


def add_title_hint(reading: Reading, thread: str, name_in_log: str) -> None:
    """Give a title hint for one thread: from the index, or its log, or Codex's database."""
    chat = chat_id(SOURCE, thread)
    home = home_of(reading.path) or reading.path.parent
    index = reading.hints_beside = home / INDEX_NAME
    reading.marks[chat] = [chat]
    title_in_index = ""
    with suppress(OSError):
        if index.is_file():
            status = index.stat()
            title_in_index = _indexed_names(index, status.st_size, status.st_mtime_ns).get(chat, "")
    if title := title_in_index or name_in_log or _title_in_database(home, thread):
        reading.title_hints[chat] = title


def _names(reading: Reading) -> dict[str, str]:
    return {
        chat_id(SOURCE, as_text(line.id)): name
        for batch in JsonLines(reading, DECODER).batches()
        for line in batch
        if (name := as_text(line.thread_name).strip())
    }


@lru_cache(maxsize=4)
def _indexed_names(index: Path, size: int, modified: int) -> dict[str, str]:
    """Read the index of names. `size` and `modified` are only part of the cache's key."""
    return _names(Reading(index, lambda key, data: None))


def _title_in_database(home: Path, thread: str) -> str:
    for folder in dict.fromkeys([str(home), os.environ.get("CODEX_SQLITE_HOME") or str(home)]):
        databases = Path(folder).expanduser().absolute().glob("state_*.sqlite")
        for database in sorted(
            databases, key=lambda path: (len(path.name), path.name), reverse=True
        ):
            # Any other mode may create files beside a database that Codex has open.
            uri = f"{database.as_uri()}?immutable=1"
            with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as db:
                for (title,) in db.execute("SELECT title FROM threads WHERE id = ?", (thread,)):
                    return as_text(title).strip()
    return ""
