"""A command's scan relies on kept listings of folders, and must still notice every change."""

import os
import random
import shutil

import pytest

from fieldterm.chatlog.indexing import catch_up, index, listings
from fieldterm.chatlog.indexing.run import all_roots, index_lock
from fieldterm.chatlog.indexing.scan import save_listings, scan
from tests.archives import found
from tests.chatlog.store.connections import connection_of
from tests.claude_logs import ClaudeLog

LONG_AGO = (1e9, 1e9)


def write_chat(home, request, *names, **options):
    log = ClaudeLog(*names, **options)
    log.turn(request)
    log.write(home)
    return log


def age_folders(home):
    for folder, _, _ in os.walk(home / ".claude"):
        if os.stat(folder).st_mtime != LONG_AGO[1]:
            os.utime(folder, LONG_AGO)


def listed(archive):
    folders = archive.store.files.folders()
    return sorted(os.path.basename(path[:-1]) for path, listing in folders.items() if listing)


def changes(archive, *, use_listings=True):
    result = scan(archive, all_roots(archive), use_listings=use_listings)
    return sorted(file.path for file in result.changed), sorted(result.gone), result.unreadable


@pytest.fixture
def old(archive, home):
    """A chat of long ago, in one of two folders that have listings."""
    log = write_chat(home, "apples")
    os.utime(log.path(home), LONG_AGO)
    write_chat(home, "plums", "bbbbbbbb", project="pond")
    age_folders(home)
    catch_up(archive)
    assert len(listed(archive)) == 2
    return log


def test_only_a_folder_with_a_change_is_listed_again(archive, home, old):
    folder = old.path(home).parent
    assert scan(archive, all_roots(archive), use_listings=True).unlisted == {}
    old.user("pears")
    old.write(home)
    assert list(scan(archive, all_roots(archive), use_listings=True).unlisted) == [f"{folder}/"]


def test_a_line_added_to_an_old_log_is_found_at_once(archive, home, old):
    old.user("pears")
    old.write(home)
    assert old.path(home).parent.stat().st_mtime == LONG_AGO[1]
    catch_up(archive)
    assert found(archive, "pears") == ["pears"]
    assert len(listed(archive)) == 2


@pytest.mark.parametrize("project", ["tides", "new"])
def test_a_new_log_is_found_at_once(archive, home, old, project):
    write_chat(home, "pears", "cccccccc", project=project)
    catch_up(archive)
    assert found(archive, "pears") == ["pears"]


def test_a_folder_that_changed_this_instant_gets_no_listing(archive, home):
    write_chat(home, "apples").path(home).parent.touch()
    catch_up(archive)
    assert found(archive, "apples") and listed(archive) == []


def test_a_rewrite_with_the_same_size_and_date_is_found(archive, home, old):
    path = old.path(home)
    changed_at = path.stat().st_ctime_ns
    path.write_bytes(path.read_bytes().replace(b"apples", b"lemons"))
    os.utime(path, LONG_AGO)
    while path.stat().st_ctime_ns == changed_at:
        os.utime(path, LONG_AGO)
    catch_up(archive)
    assert found(archive, "lemons") == ["lemons"]


def test_folders_that_go_and_come_back_unchanged_are_read_again(archive, home, old):
    (home / ".claude").rename(home / "away")
    catch_up(archive)
    assert [chat.source_gone for chat in archive.chats()] == [True, True]
    assert archive.store.files.folders() == {}
    (home / "away").rename(home / ".claude")
    catch_up(archive)
    assert [chat.source_gone for chat in archive.chats()] == [False, False]


def test_a_link_whose_target_appears_later_is_read(archive, home, old, tmp_path):
    log = ClaudeLog("cccccccc")
    log.turn("pears")
    log.path(home).symlink_to(tmp_path / "target")
    age_folders(home)
    catch_up(archive)
    (tmp_path / "target").write_bytes(log.data())
    catch_up(archive)
    assert found(archive, "pears") == ["pears"]


def test_a_companion_in_another_folder_is_watched(archive, home, old, tmp_path):
    companion = tmp_path / "output.txt"
    connection_of(archive).execute(
        "UPDATE files SET companions = json_object(?, '')", [str(companion)]
    )
    catch_up(archive)
    assert len(listed(archive)) == 2 and changes(archive) == ([], [], [])
    companion.write_text("It came later.")
    assert str(old.path(home)) in changes(archive)[0]


def test_outdated_files_lose_their_listings_even_during_a_scan(archive, home, old):
    [(reader,)] = connection_of(archive).execute("SELECT DISTINCT reader FROM files")
    archive.store.files.mark_outdated(reader)
    assert len(changes(archive)[0]) == 2
    index(archive)
    earlier = scan(archive, all_roots(archive), use_listings=True)
    assert len(earlier.unlisted) == 2 and not earlier.changed
    archive.store.files.mark_outdated(reader)
    save_listings(archive, earlier)
    assert listed(archive) == []


def test_a_change_is_not_forgotten_while_another_indexer_runs(archive, home, old):
    old.user("pears")
    old.write(home)
    with index_lock(archive):
        catch_up(archive)
    assert changes(archive)[0] == [str(old.path(home))]


def test_a_damaged_listing_is_replaced(archive, old):
    connection_of(archive).execute("UPDATE folders SET listing = x'c1'")
    assert listed(archive) == []
    catch_up(archive)
    assert len(listed(archive)) == 2


def test_index_does_not_rely_on_the_times_of_folders(archive, home, old, monkeypatch):
    monkeypatch.setattr(listings, "_size_and_times", lambda status: 0)
    connection_of(archive).execute("UPDATE folders SET listing = NULL")
    catch_up(archive)
    write_chat(home, "pears", "cccccccc")
    assert changes(archive)[0] == []
    assert index(archive).files_read == 1


def test_listings_never_change_what_a_scan_finds(archive, home, old):
    rng, root = random.Random(1), old.path(home).parent.parent
    for step in range(120):
        folder = root.joinpath(*rng.choices("ab", k=rng.randint(1, 3)))
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{rng.choice('xy')}.txt"
        action = rng.choice(["append"] * 4 + ["rename", "delete", "delete folder"])
        if action == "append":
            with path.open("a") as file:
                file.write("more\n")
        elif action == "delete folder":
            shutil.rmtree(folder)
        elif action == "delete":
            path.unlink(missing_ok=True)
        elif path.exists():
            path.rename(root / f"{step}.txt")
        assert changes(archive) == changes(archive, use_listings=False), (step, action)
        if rng.random() < 0.5:
            age_folders(home)
            catch_up(archive)
            assert changes(archive) == ([], [], [])
    assert len(listed(archive)) > 3
