import base64
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.errors import DamagedArchiveError
from fieldterm.chatlog.store.sqlite.database import PAGE_BYTES
from fieldterm.folders import data_folder
from tests.archives import contents, finish, orchard, start, write_all


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def damaged_copies(path):
    return list(path.parent.glob("archive.damaged-*.db"))


def overwrite(path, at, data):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(data)


def zero_table(path, table):
    ((page,),) = sql(path, f"SELECT rootpage FROM sqlite_master WHERE name = '{table}'")
    overwrite(path, (page - 1) * PAGE_BYTES, bytes(PAGE_BYTES))


def zero_chunk_page(path):
    ((packed,),) = sql(path, "SELECT nodes FROM chunks WHERE id = 3")
    overwrite(path, path.read_bytes().index(packed) // PAGE_BYTES * PAGE_BYTES, bytes(PAGE_BYTES))


DAMAGE = {
    "garbage header": lambda path: overwrite(path, 0, b"garbage!" * 100),
    "emptied": lambda path: os.truncate(path, 0),
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "zeroed page of chunks": zero_chunk_page,
    "zeroed page of chats": lambda path: zero_table(path, "chats"),
    "corrupt chunk": lambda path: sql(path, "UPDATE chunks SET nodes = x'00' WHERE id = 3"),
    "corrupt tool text": lambda path: sql(path, "UPDATE chunks SET tools = x'00' WHERE id = 3"),
}


@pytest.fixture
def path(home, run):
    """An archive of five chats and a picture from a remembered folder, with a sixth forgotten."""
    logs = orchard(words=2000)
    source = {"media_type": "image/png", "data": base64.b64encode(b"pixels").decode()}
    logs[0].user([{"type": "image", "source": source}])
    write_all(logs, home / "drive")
    assert run("index", home / "drive").code == run("forget", logs[5].name).code == 0
    return data_folder() / "archive.db"


def set_aside(run, path, damage):
    DAMAGE[damage](path)
    damaged = path.read_bytes()
    outcome = run("index", "--rebuild")
    (kept,) = damaged_copies(path)
    assert outcome.code == 1 and "damaged" in outcome.err and str(kept) in outcome.err
    return kept, damaged


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_set_aside_and_the_sources_restore_the_rest(run, home, path, damage):
    before = contents()
    kept, damaged = set_aside(run, path, damage)
    found_midway = damage.startswith(("zeroed", "corrupt"))
    assert found_midway or kept.read_bytes() == damaged
    damaged = kept.read_bytes()
    assert "Salvaged" in run("index", home / "drive").err
    if damage in ("emptied", "halved"):  # The list of forgotten chats may be lost with the rest.
        run("forget", "tides/00000005")
    assert contents() == before
    assert kept.read_bytes() == damaged and "Salvaged" not in run("index").err


@pytest.mark.parametrize(
    ("damage", "report"),
    [
        ("garbage header", "5 chats, 1 picture, 1 remembered path and 1 forgotten id"),
        ("zeroed page of chats", "5 chats (5 only in part), 1 picture"),
        ("corrupt chunk", "4 chats,"),
        ("corrupt tool text", "5 chats (1 only in part)"),
        ("emptied", "0 chats"),
    ],
)
def test_the_only_copy_is_salvaged(run, home, path, damage, report):
    shutil.rmtree(home / "drive")
    run("index")
    before = contents()
    set_aside(run, path, damage)
    assert f"Salvaged {report}" in run("index").err
    assert len(contents()[0]) == int(report[0])
    assert damage != "garbage header" or contents() == before


def test_the_first_half_of_a_file_is_salvaged(run, home):
    write_all(orchard(count=12, words=8000), home)
    run("index")
    shutil.rmtree(home / ".claude")
    set_aside(run, data_folder() / "archive.db", "halved")
    assert "Salvaged" in run("index").err and contents()[0]


def test_any_command_salvages_before_it_reads_a_forgotten_chat(run, path):
    set_aside(run, path, "garbage header")
    listed = run("list", "--json")
    assert len(listed.json) == 5 and "Salvaged 5 chats" in listed.err


def test_a_process_that_opened_the_archive_before_it_was_set_aside_harms_neither_database(
    run, path
):
    late = Archive.open()
    sql(path, "UPDATE chunks SET nodes = x'00' WHERE id = 3")
    assert run("index", "--rebuild").code == 1 and run("index").code == 0
    with pytest.raises(DamagedArchiveError, match="set aside"), late:
        index(late)
    assert len(damaged_copies(path)) == 1 and len(contents()[0]) == 5


@pytest.mark.parametrize("ending", ["db.close()", "os._exit(0)"])
def test_a_newer_archive_is_left_byte_for_byte(run, path, ending):
    upgrade = f"db = sqlite3.connect({str(path)!r}); db.execute('PRAGMA user_version = 99')"
    finish(start(before=f"import os, sqlite3; {upgrade}; {ending}; os._exit(0)"))
    files = [file for file in path.parent.glob("archive.db*") if not file.name.endswith("-shm")]
    before = [file.read_bytes() for file in files]
    for command in (["index"], ["list"], ["forget", "tides/00000000"], ["index", "--rebuild"]):
        outcome = run(*command)
        assert outcome.code == 1 and "newer fieldterm" in outcome.err
    assert [file.read_bytes() for file in files] == before and not damaged_copies(path)


def test_a_read_only_folder_is_named(path):
    prefix = [] if os.geteuid() else ["unshare", "-U"]  # Permissions do not bind root.
    if prefix and (not shutil.which("unshare") or subprocess.call([*prefix, "true"])):
        pytest.skip("cannot give up being root here")
    path.parent.chmod(0o500)
    code, err = finish(start("index", prefix=prefix))
    path.parent.chmod(0o700)
    assert code == 1 and f"{path.parent} is read-only" in err


def test_the_search_indexes_are_rebuilt_from_our_copy_alone(run, home, path):
    before = contents()
    shutil.rmtree(home / "drive")
    sql(path, "INSERT INTO prose (prose) VALUES ('delete-all')")
    sql(path, "INSERT INTO detail (rowid, text) VALUES (1, 'stray')")
    assert contents() != before
    assert run("index", "--rebuild").code == 0 and contents() == before
    assert run("index", "--rebuild", home).code == 2
