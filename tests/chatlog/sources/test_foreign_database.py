import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from fieldterm.chatlog.sources import read_head
from fieldterm.chatlog.sources.reader import Reading, SourceError
from fieldterm.chatlog.sources.shared.foreign_database import has_tables, open_read_only

WRITER = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.executescript("PRAGMA journal_mode=WAL; CREATE TABLE notes(a); INSERT INTO notes VALUES ('new')")
print(flush=True)
sys.stdin.read()
"""


@contextmanager
def live_writer(path):
    command = [sys.executable, "-c", WRITER, str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        yield


def make(path, mode="DELETE"):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            f"PRAGMA journal_mode={mode}; CREATE TABLE notes(a); INSERT INTO notes VALUES ('old')"
        )
    return path


def read_notes_without_writing(path):
    def files():
        return {file.name: file.read_bytes() for file in path.parent.iterdir()}

    before, reading = files(), Reading(path, lambda key, data: None)
    assert has_tables(path, read_head(path), "notes")
    with open_read_only(reading) as db:
        notes = [note for (note,) in db.execute("SELECT a FROM notes")]
        assert files().keys() == before.keys()
    assert files() == before
    assert [companion.name for companion in reading.companions] == [f"{path.name}-wal"]
    return notes


@pytest.mark.parametrize("mode", ["DELETE", "WAL"])
def test_a_closed_database_is_left_as_it_was(tmp_path, mode):
    assert read_notes_without_writing(make(tmp_path / "odd ?#%20 name.db", mode)) == ["old"]


def test_rows_that_only_a_live_writers_log_holds_are_seen(tmp_path):
    with live_writer(tmp_path / "a.db"):
        assert read_notes_without_writing(tmp_path / "a.db") == ["new"]


@pytest.mark.parametrize("suffixes", [("", "-wal"), ("", "-wal", "-shm")])
def test_a_copy_taken_while_it_was_open_is_read_with_its_log(tmp_path, suffixes):
    (copy := tmp_path / "copy").mkdir()
    with live_writer(tmp_path / "a.db"):
        for suffix in suffixes:
            shutil.copy(tmp_path / f"a.db{suffix}", copy)
    assert read_notes_without_writing(copy / "a.db") == ["new"]


@pytest.mark.parametrize("log", [b"", b"rubbish" * 2000])
def test_a_log_with_nothing_in_it_is_not_removed(tmp_path, log):
    path = make(tmp_path / "a.db", "WAL")
    (tmp_path / "a.db-wal").write_bytes(log)
    assert read_notes_without_writing(path) == ["old"]


def test_every_table_is_needed(tmp_path):
    path = make(tmp_path / "a.db")
    assert not has_tables(path, read_head(path), "notes", "other")
    assert not has_tables(path, b"CREATE TABLE notes", "notes")


def test_a_damaged_database_is_claimed_and_its_error_is_the_sources(tmp_path):
    path = make(tmp_path / "a.db")
    path.write_bytes(path.read_bytes()[:4096])
    assert has_tables(path, read_head(path), "notes")
    with pytest.raises(SourceError, match="malformed"), open_read_only(Reading(path, print)) as db:
        db.execute("SELECT a FROM notes").fetchall()
