"""An archive that the first release wrote gains work, costs and projects from its own copy."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from fieldterm.chatlog.indexing import catch_up, derivations, index
from fieldterm.chatlog.indexing.derivations import Derivation, is_outdated
from fieldterm.chatlog.store import Archive
from fieldterm.folders import data_folder
from tests.archives import finish, start, write_all
from tests.chatlog.store.coding_logs import edit, gauge_chat, moon_chats, work_rows
from tests.claude_logs import ClaudeLog
from tests.released import run_released, unpack_release

INDEX = "from fieldterm.cli import main; main(['index'])"


def logs():
    plan = ClaudeLog("cccccccc")
    plan.user("Implement the following plan:\n\n# Chart the spring tides\n\nDraw them.")
    edit(plan, "src/chart.py", "pass", "draw()")
    fork = ClaudeLog("dddddddd")
    fork.records = gauge_chat().records
    fork.last = fork.records[-1]["uuid"]
    fork.turn("And the other gauge?")
    return [gauge_chat(), *moon_chats(), plan, fork]


def derived(archive):
    chats = [(c.name, c.title, c.project, c.root, c.input_tokens) for c in archive.all_chats()]
    activity = {chat.id: chat.activity for chat in archive.store.chats.activity()}
    rows = work_rows(archive)
    return chats, activity, rows["edits"], rows["commits"]


def version():
    with closing(sqlite3.connect(data_folder() / "archive.db")) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return unpack_release(tmp_path_factory.mktemp("release"))


@pytest.fixture
def expected(release, home, tmp_path):
    """Leaves the release's archive of logs that are gone. Returns what they give today."""
    write_all(logs(), home)
    run_released(release, INDEX)
    with Archive.open(tmp_path / "new") as archive:
        index(archive)
        shutil.rmtree(home / ".claude")
        return derived(archive)


def test_the_first_command_derives_everything(expected):
    steps = []
    with Archive.open() as archive:
        catch_up(archive, steps.append)
        assert derived(archive) == expected
        assert archive.find("tides/cccccccc").title == "Chart the spring tides"
        assert len(archive.store.work.edits_named(["chart.py", "moon.md"])) == 2
        assert not is_outdated(archive)
    assert (steps[0].stage, steps[0].percent, steps[-1].percent) == ("deriving", "0%", "100%")


def test_an_upgrade_that_is_cut_off_continues_where_it_stopped(expected, monkeypatch):
    monkeypatch.setattr(derivations, "_CHARS_PER_COMMIT", 0)

    def interrupt(progress):
        if progress.done == 7:
            raise KeyboardInterrupt

    with Archive.open() as archive, pytest.raises(KeyboardInterrupt):
        catch_up(archive, interrupt)
    steps = []
    with Archive.open() as archive:
        catch_up(archive, steps.append)
        assert derived(archive) == expected
    assert steps[0].total == 3


@pytest.mark.parametrize("kilobytes", [0, 40], ids=["no room at all", "no room to migrate"])
def test_on_a_full_disk_it_is_read_as_it_is(expected, kilobytes, run):
    limit = ["sh", "-c", f'ulimit -f {2 * kilobytes}; exec "$0" "$@"']
    for arguments, shown in [
        (["list", "--project", "tides"], "Mend the gauge"),
        (["read", "tides/aaaaaaaa"], "Mended."),
        (["search", "moon"], "Describe the moon"),
        (["search", "--chats", "describing moons"], "Describe the moon"),
    ]:
        process = start(*arguments, prefix=limit)
        out, err = process.communicate(timeout=120)
        assert process.returncode == 0 and shown in out, err
        assert "The disk is full" in err and "upgrade is not finished" in err
    code, err = finish(start("index", prefix=limit))
    assert code == 1 and "disk may be full" in err
    assert version() == 1

    assert run("list").err == ""
    with Archive.open() as archive:
        assert derived(archive) == expected


def test_a_migrated_archive_that_loses_its_first_page_is_salvaged(expected, run):
    run("list")
    with (data_folder() / "archive.db").open("r+b") as file:
        file.write(b"garbage!" * 100)
    assert run("index").code == 1
    assert "Salvaged 5 chats" in run("index").err
    with Archive.open() as archive:
        assert derived(archive) == expected


def test_a_derivation_runs_once_for_each_version(archive, home, monkeypatch):
    write_all([gauge_chat(), moon_chats()[0]], home)
    index(archive)
    names = []
    for number in (1, 1, 2, 2):
        derivation = Derivation("names", number, lambda archive, chat: names.append(chat.name))
        monkeypatch.setattr(derivations, "DERIVATIONS", [derivation])
        catch_up(archive)
    assert names == ["tides/bbbbbbbb", "tides/aaaaaaaa"] * 2
