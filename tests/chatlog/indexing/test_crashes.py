"""Killed, crowded or out of space, indexing leaves an archive that the next run completes."""

import os
import random
import shutil
import signal
import subprocess
from multiprocessing import connection

import pytest

from fieldterm.chatlog.indexing import catch_up, index
from fieldterm.chatlog.indexing.ingest import ingest
from fieldterm.chatlog.sources.shared import json_lines
from fieldterm.chatlog.store import Archive
from fieldterm.folders import data_folder
from tests.archives import contents, finish, found, orchard, start, write_all
from tests.chatlog.store.connections import connection_of

# As `sitecustomize`, so that workers count their statements too. They inherit the pipe `alive`.
KILLER = """
import os, signal, sqlite3, sys
left, connect = int(os.environ["STATEMENTS"]), sqlite3.connect
alive = os.open(os.environ["ALIVE"], os.O_WRONLY)
is_worker = os.getpid() != os.getpgrp()

def count(statement):
    global left
    left -= 1
    if not left and is_worker == (os.environ["COUNTER"] == "worker"):
        os.write(alive, b"killed")
        os.kill(os.getpid() if os.environ["VICTIM"] == "self" else os.getpgrp(), signal.SIGKILL)

def traced(path, *args, **options):
    connection = connect(path, *args, **options)
    connection.set_trace_callback(count)
    return connection

sqlite3.connect = traced
"""
IN_WORKERS = """
import os
from fieldterm.chatlog.indexing import pool
pool.MIN_TASK_BYTES, os.cpu_count = 1, lambda: 2
"""
DETAIL_MEANWHILE = """
from fieldterm.chatlog.indexing import detail
detail._MIN_CHUNKS_FOR_A_PROCESS = 1
"""


def cleanly_indexed(home):
    with Archive.open(home / "clean") as archive:
        index(archive)
    return contents(home / "clean")


def after_the_next_run():
    with Archive.open() as archive:
        index(archive)
    return contents()


def index_until_killed(folder, statements, counter="main", victim="self", before=""):
    """Returns once every process of the run has ended. False if it had too few statements."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(KILLER)
    if not (alive := folder / "alive").exists():
        os.mkfifo(alive)
    plan = {"STATEMENTS": str(statements), "COUNTER": counter, "VICTIM": victim}
    environment = os.environ | plan | {"ALIVE": str(alive), "PYTHONPATH": str(folder)}
    with open(os.open(alive, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:
        code, _ = finish(start("index", before=before, env=environment))
        received = b""
        while True:
            assert connection.wait([pipe], 60), "a process outlived its indexer"
            if not (more := pipe.read()):
                break
            received += more
    survives = not received or (counter, victim) == ("worker", "self")
    assert code == (0 if survives else -signal.SIGKILL)
    return bool(received)


def statements_in_a_run(archive):
    statements = []
    connection_of(archive).set_trace_callback(statements.append)
    index(archive)
    return len(statements)


def test_a_first_index_killed_anywhere(home, tmp_path):
    write_all(orchard(), home)
    with Archive.open(home / "clean") as archive:
        total = statements_in_a_run(archive)
    expected = contents(home / "clean")
    for point in [20, *random.Random(1).sample(range(1, total), 3)]:  # 20: creating the tables.
        shutil.rmtree(data_folder(), ignore_errors=True)
        assert index_until_killed(tmp_path, point)
        assert after_the_next_run() == expected, point


@pytest.mark.parametrize(("seed", "victim"), [(1, "main"), (2, "main"), (3, "self")])
def test_a_first_index_with_workers_killed(home, tmp_path, seed, victim):
    write_all(orchard(), home)
    point = random.Random(seed).randrange(10, 50)  # The worker may get only one file.
    assert index_until_killed(tmp_path, point, "worker", victim, before=IN_WORKERS)
    assert after_the_next_run() == cleanly_indexed(home)


def test_the_second_stage_killed_anywhere(home, tmp_path, monkeypatch):
    monkeypatch.setattr("fieldterm.chatlog.indexing.run.MIN_BYTES_TO_POSTPONE", 0)
    write_all(orchard(), home)
    expected = cleanly_indexed(home)
    with Archive.open(home / "quick") as archive:
        index(archive, quick=True)
    shutil.copytree(home / "quick", home / "counted")
    with Archive.open(home / "counted") as archive:
        total = statements_in_a_run(archive)
    # The second process may take all of the backlog's statements.
    plans = [("main", point) for point in random.Random(3).sample(range(1, total // 2), 2)]
    for counter, point in [*plans, ("worker", 8)]:
        shutil.rmtree(data_folder(), ignore_errors=True)
        shutil.copytree(home / "quick", data_folder())
        assert index_until_killed(tmp_path, point, counter, "main", before=DETAIL_MEANWHILE)
        assert after_the_next_run() == expected, point


def test_an_update_killed_anywhere(home, tmp_path):
    write_all(orchard(turns=2), home)
    cleanly_indexed(home)
    shutil.copytree(home / "clean", home / "before")
    write_all(orchard(count=7, turns=4), home)
    with Archive.open(home / "clean") as archive:
        total = statements_in_a_run(archive)
    shutil.rmtree(home / "clean")
    expected = cleanly_indexed(home)
    for point in [*random.Random(2).sample(range(1, total), 3), total - 20]:
        shutil.rmtree(data_folder(), ignore_errors=True)
        shutil.copytree(home / "before", data_folder())
        assert index_until_killed(tmp_path, point)
        with Archive.open() as archive:
            catch_up(archive)
        assert contents() == expected, point


def test_catching_up_finishes_a_killed_run_but_not_a_quick_one(archive, home):
    paths = write_all(orchard(), home)
    ingest(archive, list(map(str, paths)), lambda done: None)  # Stored, and no more.
    catch_up(archive)
    assert contents() == cleanly_indexed(home)
    with Archive.open(home / "quick") as quick:
        index(quick, quick=True)
        catch_up(quick)
        assert found(quick, "apples") and not found(quick, "harvest")


def test_a_worker_whose_indexer_is_gone_does_not_blame_the_file(archive, home, monkeypatch):
    def report(done):
        raise BrokenPipeError

    monkeypatch.setattr(json_lines, "BATCH_BYTES", 1)
    (path,) = write_all(orchard(count=1, turns=1), home)
    with pytest.raises(SystemExit):
        ingest(archive, [str(path)], report)
    assert index(archive, quick=True).blocks == 3


@pytest.mark.parametrize(("kilobytes", "workers"), [(40, False), (400, False), (400, True)])
def test_a_limit_on_file_size(home, kilobytes, workers):
    write_all(orchard(words=6000), home)
    limit = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({kilobytes << 10},) * 2)"
    code, err = finish(start("index", before=f"{limit}\n{IN_WORKERS}" if workers else limit))
    assert code == 1 and "disk may be full" in err
    assert after_the_next_run() == cleanly_indexed(home)


def test_a_full_disk(home, monkeypatch):
    """A tmpfs that only this process can see; what it leaves there is copied out."""
    write_all(orchard(words=6000), home)
    (disk := home / "disk").mkdir()
    script = 'mount -t tmpfs -o size=800k none "$0" && "$@"; s=$?; cp -R "$0" "$0-after"; exit $s'
    prefix = ["unshare", "-rm", "sh", "-c", script, str(disk)]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], check=False).returncode:
        pytest.skip("cannot mount a tmpfs here")
    shutil.rmtree(f"{disk}-after")
    monkeypatch.setenv("FIELDTERM_HOME", str(disk))
    code, err = finish(start("index", prefix=prefix))
    assert code == 1 and "disk is full" in err
    monkeypatch.setenv("FIELDTERM_HOME", f"{disk}-after")
    assert (data_folder() / "archive.db").exists()
    assert after_the_next_run() == cleanly_indexed(home)
