"""What it costs to notice nothing, and then one new chat, in a large database of Cursor's.

Usage: python benchmarks/cursor_database.py [CHATS]

Each chat takes about 1 MB. The database is made in a temporary folder, and deleted afterwards.
"""

import json
import resource
import sqlite3
import sys
import tempfile
import uuid
from contextlib import closing
from pathlib import Path

from measurement import FIELDTERM, MB, run_with_peak_memory

BUBBLES = 50
SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
"""


def add_chat(db: sqlite3.Connection) -> None:
    """Most of a real database is the editor's state and copies of files, as here."""
    chat = uuid.uuid4()
    ids = [str(uuid.uuid4()) for _ in range(BUBBLES)]
    rows: dict[str, object] = {}
    for number, bubble in enumerate(ids):
        text = f"Step {number} of chat {chat} prunes the pear tree."
        fields = {"type": 2 if number % 10 else 1, "text": text, "state": "x" * 8_000}
        rows[f"bubbleId:{chat}:{bubble}"] = fields
        rows[f"checkpointId:{chat}:{bubble}"] = {"files": "x" * 10_000}
    headers = [{"bubbleId": bubble} for bubble in ids]
    rows[f"composerData:{chat}"] = {"fullConversationHeadersOnly": headers, "state": "x" * 90_000}
    values = [(key, json.dumps(value)) for key, value in rows.items()]
    db.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", values)
    db.commit()


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(label: str, home: Path) -> None:
    before = cpu_of_children()
    run = run_with_peak_memory(home, FIELDTERM, "index")
    cpu = cpu_of_children() - before
    print(f"{label}: {run.seconds:.2f} s, {cpu:.2f} s of CPU, {run.peak_mb:.0f} MB", flush=True)
    print(f"  {run.output.strip()}")


def main(home: Path, chats: int) -> None:
    path = home / ".config/Cursor/User/globalStorage/state.vscdb"
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as db:  # It stays open, as it does in a running editor.
        db.executescript(SCHEMA)
        for _ in range(chats):
            add_chat(db)
        print(f"{chats} chats in {path.stat().st_size / MB:.0f} MB")
        measure("The first index", home)
        measure("Nothing changed", home)
        add_chat(db)
        measure("One new chat", home)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
