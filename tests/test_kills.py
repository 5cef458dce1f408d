"""SIGKILL at random points of indexing, upgrading, saving and turns. Each test is one kill.

Each kind runs once with the other tests. `KILLS=1000 ./run-tests tests/test_kills.py` runs 1,000.
"""

import json
import os
import random
import shutil
import signal
from functools import cache
from pathlib import Path

import pytest

from fieldterm.chatlog.indexing import catch_up, index
from fieldterm.chatlog.store import Archive
from fieldterm.folders import data_folder
from tests.archives import contents, orchard, start, write_all
from tests.chatlog.indexing import test_crashes as crashes
from tests.chatlog.store import test_upgrade as upgrade
from tests.chatlog.store.connections import connection_of
from tests.engine import test_lifetime as lifetime
from tests.engine.helpers import BoxDriver, is_alive, wait_until
from tests.released import run_released, unpack_release

KILLS = int(os.environ.get("KILLS", "0"))


def kills(percent):
    """Runs a test for its share of the kills, with a seed for each."""
    return pytest.mark.parametrize("seed", range(max(1, KILLS * percent // 100)))


def kill_at_a_statement(folder, seed, statements, restore, **options):
    """A point past the end of the run kills nothing, so then an earlier one is drawn."""
    chance = random.Random(seed)
    while True:
        restore()
        statements = chance.randrange(1, statements)
        if crashes.index_until_killed(folder, statements, **options):
            return


def remove_archive():
    shutil.rmtree(data_folder(), ignore_errors=True)


def restore_from(saved):
    remove_archive()
    shutil.copytree(saved, data_folder())


@kills(percent=20)
def test_a_first_index(home, tmp_path, seed):
    write_all(orchard(), home)
    with Archive.open(home / "clean") as archive:
        total = crashes.statements_in_a_run(archive)
    kill_at_a_statement(tmp_path, seed, total, remove_archive)
    assert crashes.after_the_next_run() == contents(home / "clean")


@kills(percent=10)
def test_a_first_index_in_workers(home, tmp_path, seed):
    write_all(orchard(), home)
    plan = {"counter": "worker", "victim": ("main", "self")[seed % 2], "before": crashes.IN_WORKERS}
    kill_at_a_statement(tmp_path, seed, 120, remove_archive, **plan)
    assert crashes.after_the_next_run() == crashes.cleanly_indexed(home)


@kills(percent=20)
def test_an_update(home, tmp_path, seed):
    write_all(orchard(turns=2), home)
    with Archive.open(home / "before") as archive:
        index(archive)
    write_all(orchard(count=7, turns=4), home)
    restore_from(home / "before")
    with Archive.open() as archive:
        total = crashes.statements_in_a_run(archive)
    kill_at_a_statement(tmp_path, seed, total, lambda: restore_from(home / "before"))
    with Archive.open() as archive:
        catch_up(archive)
    assert contents() == crashes.cleanly_indexed(home)


@cache
def released_archive(basetemp):
    """The first release's archive of logs that are gone."""
    folder = basetemp / "release-for-kills"
    write_all(upgrade.logs(), Path.home())
    run_released(unpack_release(folder), upgrade.INDEX)
    shutil.rmtree(Path.home() / ".claude")
    return shutil.copytree(data_folder(), folder / "archive")


@kills(percent=25)
def test_an_upgrade(tmp_path_factory, tmp_path, seed):
    saved, statements = released_archive(tmp_path_factory.getbasetemp()), []
    restore_from(saved)
    with Archive.open() as archive:
        connection_of(archive).set_trace_callback(statements.append)
        index(archive)
        expected = upgrade.derived(archive), contents()
    # Opening the archive migrated it before the count began, so points are drawn from more.
    kill_at_a_statement(tmp_path, seed, 2 * len(statements), lambda: restore_from(saved))
    with Archive.open() as archive:
        catch_up(archive)
        assert (upgrade.derived(archive), contents()) == expected


@kills(percent=15)
def test_a_save(document, seed):
    lifetime.test_kill_9_during_saves_loses_no_acknowledged_edit(BoxDriver(document), 5 + seed)


@kills(percent=10)
def test_a_turn(run, document, tmp_path, seed):
    boxes = BoxDriver(document)
    boxes.new("Slow", "import time\ntime.sleep(600)")
    steps = [{"tool": "new_box", "arguments": {"name": f"Kite {n}"}} for n in range(12)]
    steps.append({"tool": "run_box", "arguments": {"box": "Slow"}})
    (script := tmp_path / "script.json").write_text(json.dumps(steps))
    scripted = "--script", script, "--yes", "--doc", document
    asking = start("ask", "Fly kites", *scripted)
    enough = random.Random(seed).randint(2, 13)
    seen = wait_until(lambda: len(names := boxes.names()) >= enough and names)
    os.kill(boxes.pid, signal.SIGKILL)
    wait_until(lambda: not is_alive(boxes.pid))
    asking.communicate()
    assert asking.returncode == 1

    script.write_text(json.dumps([{"final": "Back."}]))
    assert run("ask", "Still there?", *scripted).out == "Back.\n"
    (chat,) = wait_until(lambda: run("list", "--json").json)
    assert chat["user_turns"] == 2 and chat["tool_calls"] >= len(seen) - 1
    text = run("read", chat["id"], "--full").out
    assert text.index("Fly kites") < text.index("Interrupted") < text.index("Still there?")
    assert set(seen) <= set(BoxDriver(document).names())
