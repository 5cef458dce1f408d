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


def hint_all(reading: Reading) -> None:
    reading.title_hints.update(_names(reading))
    reading.offset = 0


def hint_one(reading: Reading, thread: str, name_in_log: str) -> None:
    chat, home = chat_id(SOURCE, thread), home_of(reading.path) or reading.path.parent
    index = reading.hints_beside = home / INDEX_NAME
    reading.marks[chat] = [chat]
    indexed = ""
    with suppress(OSError):
        if index.is_file():
            status = index.stat()
            indexed = _indexed_names(index, status.st_size, status.st_mtime_ns).get(chat, "")
    if title := indexed or name_in_log or _stored_title(home, thread):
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
    return _names(Reading(index, lambda key, data: None))


def _stored_title(home: Path, thread: str) -> str:
    for folder in dict.fromkeys([str(home), os.environ.get("CODEX_SQLITE_HOME") or str(home)]):
        states = Path(folder).expanduser().absolute().glob("state_*.sqlite")
        for state in sorted(states, key=lambda path: (len(path.name), path.name), reverse=True):
            # Any other mode may create files beside a database that Codex has open.
            address = f"{state.as_uri()}?immutable=1"
            with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as db:
                for (title,) in db.execute("SELECT title FROM threads WHERE id = ?", (thread,)):
                    return as_text(title).strip()
    return ""
