import os

import pytest

from fieldterm.chatlog.indexing import catch_up, index, pool
from fieldterm.chatlog.indexing.ingest import ingest
from fieldterm.chatlog.indexing.run import index_lock
from fieldterm.chatlog.sources.claude_code.log import SessionLog
from fieldterm.chatlog.store import chunks
from tests.archives import found
from tests.claude_logs import ClaudeLog


@pytest.fixture
def log(archive, home):
    log = ClaudeLog()
    log.turn("apples")
    log.write(home)
    index(archive)
    return log


def test_unchanged_files_are_not_read(archive, home, log):
    assert index(archive).files_read == 0
    other = ClaudeLog("bbbbbbbb")
    other.turn("pears")
    other.write(home)
    assert index(archive).files_read == 1


def test_only_the_new_lines_of_a_grown_log_are_read(archive, home, log, monkeypatch):
    counts, add = [], SessionLog.add
    monkeypatch.setattr(
        SessionLog, "add", lambda s, new, r: (counts.append(len(new)), add(s, new, r))
    )
    log.user("pears")
    log.write(home)
    index(archive)
    assert (counts, found(archive, "apples"), found(archive, "pears")) == (
        [1],
        ["apples"],
        ["pears"],
    )


def test_a_rewrite_with_the_same_size_and_date_is_noticed(archive, home, log):
    before = log.path(home).stat()
    path = log.write(home, log.data().replace(b"apples", b"grapes"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    index(archive)
    assert (found(archive, "apples"), found(archive, "grapes")) == ([], ["grapes"])


def test_a_deleted_log_outlives_its_source_and_can_return(archive, home, log):
    log.path(home).unlink()
    index(archive)
    assert archive.find(log.name).source_gone and found(archive, "apples") == ["apples"]
    log.write(home)
    index(archive)
    assert [(chat.source_gone, chat.blocks) for chat in archive.chats()] == [(False, 2)]


def test_an_older_copy_of_a_log_is_the_same_chat(archive, home, log):
    backup = log.write(home / "backup")
    log.turn("pears")
    log.write(home)
    index(archive)
    assert index(archive, [backup]).chats == 1
    assert len(archive.load(archive.find(log.name).id).branch()) == 4


def test_a_given_path_is_remembered(archive, home):
    log = ClaudeLog()
    log.turn("apples")
    log.write(home / "elsewhere")
    index(archive, [home / "elsewhere"])
    log.turn("pears")
    log.write(home / "elsewhere")
    assert index(archive).blocks == 4


def test_a_repaired_file_is_no_longer_reported(archive, home, log):
    log.write(home, log.data() + b"damage\n")
    assert len(index(archive).skipped) == len(index(archive).skipped) == 1
    log.write(home)
    assert index(archive).skipped == []


def test_a_result_finds_its_call_in_an_earlier_chunk(archive, home, log, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CHARS", 10)
    call = log.call("Bash", command="harvest")
    log.add("system", content="Still running")
    log.write(home)
    index(archive)
    log.result(call, "quinces")
    log.write(home)
    index(archive)
    assert (
        found(archive, "harvest")
        == found(archive, "quinces")
        == ["Bash command: harvest => quinces"]
    )


def test_catching_up_does_not_wait_for_another_indexer(archive, home, log):
    log.turn("pears")
    log.write(home)
    with index_lock(archive):
        catch_up(archive)
    assert found(archive, "pears") == []
    catch_up(archive)
    assert found(archive, "pears") == ["pears"]


def test_a_circle_of_links_is_read_once(archive, home, log):
    (log.path(home).parent / "loop").symlink_to(home / ".claude/projects")
    (log.path(home).parent / "broken").symlink_to(home / "absent")
    report = index(archive)
    assert (report.chats, report.files_read, report.skipped) == (1, 0, [])


def test_a_worker_process_shares_the_files(archive, home, monkeypatch):
    monkeypatch.setattr(pool, "MIN_TASK_BYTES", 1)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    read_here = []

    def count_and_ingest(archive, paths, *rest):
        read_here.extend(paths)
        ingest(archive, paths, *rest)

    monkeypatch.setattr(pool, "ingest", count_and_ingest)
    for number in range(6):
        log = ClaudeLog(str(number) * 8)
        log.turn(f"apples {number}")
        log.write(home)
    assert index(archive).chats == len(found(archive, "apples")) == 6
    assert 0 < len(read_here) < 6
