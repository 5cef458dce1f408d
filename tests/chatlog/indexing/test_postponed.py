"""A large quick run leaves work and turns for whatever needs them first."""

import pytest

from fieldterm.chatlog.indexing import catch_up, detail, index, postponed
from fieldterm.chatlog.indexing.run import index_lock
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.records import POSTPONED_TURNS, POSTPONED_WORK
from tests.archives import contents, found, orchard, write_all
from tests.chatlog.store.connections import connection_of
from tests.claude_logs import ClaudeLog


@pytest.fixture(autouse=True)
def always_postpone(monkeypatch):
    monkeypatch.setattr("fieldterm.chatlog.indexing.run.MIN_BYTES_TO_POSTPONE", 0)


@pytest.fixture
def log(home):
    made = ClaudeLog("d" * 8)
    made.user("Prune the medlars")
    made.result(made.call("Write", file_path="/srv/orchard/prune.py", content="cut()\n"), "ok")
    made.write(home)
    return made


def waiting(archive):
    return [archive.store.queue.size(name) for name in (POSTPONED_WORK, POSTPONED_TURNS)]


def everything(archive):
    tables = ("edits", "commits", "evidence", "project_chats", "project_evidence")
    db = connection_of(archive)
    rows = [sorted(db.execute(f"SELECT * FROM {table}").fetchall()) for table in tables]
    return contents(archive.folder), rows


def indexed_at_once(home):
    with Archive.open(home / "clean") as archive:
        index(archive)
        return everything(archive)


@pytest.mark.parametrize("chunks_for_a_process", [1, 100])
def test_two_stages_give_what_one_does(archive, home, log, monkeypatch, chunks_for_a_process):
    monkeypatch.setattr(detail, "_MIN_CHUNKS_FOR_A_PROCESS", chunks_for_a_process)
    write_all(orchard(), home)
    index(archive, quick=True)
    assert waiting(archive) == [7, 7] and found(archive, "medlars")
    index(archive)
    assert waiting(archive) == [0, 0]
    assert everything(archive) == indexed_at_once(home)


@pytest.mark.parametrize(
    ("command", "shown", "left"),
    [
        (["search", "medlars"], "medlars", [1, 1]),
        (["read", "dddddddd"], "medlars", [1, 1]),
        (["list"], "medlars", [0, 1]),
        (["search", "file:prune.py"], "prune.py", [0, 1]),
        (["search", "--chats", "medlar pruning"], "medlars", [0, 0]),
    ],
)
def test_a_command_finishes_only_what_it_needs(archive, log, run, command, shown, left):
    index(archive, quick=True)
    assert shown in run(*command).out
    assert waiting(archive) == left


def test_work_is_finished_while_an_indexer_runs(archive, log):
    index(archive, quick=True)
    with index_lock(archive):
        catch_up(archive)
    (chat,) = archive.chats()
    assert len(archive.store.work.edits_of_chat(chat.id)) == 1
    assert chat.id in archive.store.projects.placements_of_chats([chat.id])


def test_a_chat_that_grows_while_it_is_derived(archive, home, log, monkeypatch):
    index(archive, quick=True)
    write = postponed._write

    def grow_and_write(*arguments):
        log.user("And the quinces")
        log.result(log.call("Write", file_path="/srv/orchard/pick.py", content="pick()\n"), "ok")
        log.write(home)
        index(archive, quick=True)
        write(*arguments)

    monkeypatch.setattr(postponed, "_write", grow_and_write)
    catch_up(archive)
    index(archive)
    assert everything(archive) == indexed_at_once(home)


def test_a_chat_that_is_forgotten_while_it_waits(archive, log, run):
    index(archive, quick=True)
    run("forget", "dddddddd", "--yes")
    assert waiting(archive) == [0, 0] and archive.store.turns.size() == 0
