"""The tables of edits, commits and evidence."""

import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.store import Archive, chunks
from fieldterm.chatlog.store.merge import ChatMerger
from fieldterm.folders import data_folder
from tests.archives import write_all
from tests.chatlog.store.coding_logs import FOLDER, edit, gauge_chat, moon_chats, work_rows
from tests.chatlog.store.connections import connection_of
from tests.claude_logs import ClaudeLog


@pytest.fixture
def gauge(archive, home):
    write_all([gauge_chat(), *moon_chats()], home)
    index(archive)
    return archive.find("tides/aaaaaaaa")


def test_indexing_line_by_line_equals_indexing_once(archive, home, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CHARS", 200)
    log = gauge_chat()
    for count in range(1, len(log.records) + 1):
        log.write(home, b"".join(log.lines()[:count]))
        index(archive)
    with Archive.open(tmp_path) as once:
        index(once)
        assert work_rows(archive) == work_rows(once)
    assert len({chunk for _, chunk, *_ in work_rows(archive)["edits"]}) == 2


def test_paths_follow_a_chats_folder_when_it_changes(archive, gauge):
    moved = archive.store.chats.get(gauge.id)
    moved.folder = f"{FOLDER}/src"
    change = ChatMerger(archive, moved, moved.path, whole=False).add(moved, [], last=True)
    archive.store.chats.write([change], lambda key: None)
    index(archive)
    assert archive.store.work.edits_of_chat(gauge.id)[0].path == "gauge.py"


def test_a_rebuild_needs_no_source(archive, gauge, home, run):
    before = work_rows(archive)
    gauge_chat().path(home).unlink()
    db = connection_of(archive)
    db.execute("DELETE FROM edits")
    db.execute("UPDATE commits SET subject = 'wrong'")
    db.execute("DELETE FROM evidence WHERE chunk >= 0")
    assert run("index", "--rebuild").code == 0
    assert work_rows(archive) == before


def test_salvage_keeps_the_work_of_a_chat_whose_log_is_gone(home, run):
    path = gauge_chat().write(home)
    with Archive.open() as archive:
        index(archive)
        before = work_rows(archive)
    path.unlink()
    (data_folder() / "archive.db").rename(data_folder() / "archive.damaged-1.db")
    assert "Salvaged 1 chat" in run("index").err
    with Archive.open() as archive:
        assert work_rows(archive) == before


def test_forget_leaves_no_trace(home, run):
    secret = ClaudeLog("cccccccc")
    secret.user("Go on.", gitBranch="zebra-branch")
    edit(secret, "zebra/stripes.py", "a", "b")
    secret.result(secret.call("Bash", command="git commit"), "[main fee1dead] Feed the zebra")
    write_all([gauge_chat(), secret], home)

    def traces():
        files = [path for path in data_folder().rglob("*") if path.is_file()]
        stored = b"".join(path.read_bytes() for path in files)
        words = b"zebra-branch", b"stripes.py", b"fee1dea", b"Feed the zebra"
        return [word for word in words if word in stored]

    run("index")
    assert len(traces()) == 4
    assert run("forget", secret.name).code == 0
    assert traces() == []
    assert len(run("list", "--file", "gauge.py", "--json").json) == 1
