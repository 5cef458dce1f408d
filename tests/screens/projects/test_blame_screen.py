import os
import shutil

import pytest

from fieldterm.chatlog.indexing import Progress, catch_up
from fieldterm.screens.archive.screen import ArchiveScreen
from fieldterm.screens.blame.screen import BlameScreen
from fieldterm.screens.dialogs import Prompt
from fieldterm.screens.lenses.viewer import LensViewer
from fieldterm.screens.reader.screen import ReaderScreen
from tests.chatlog.attribution.history import BASE, BY_HAND, DAY, HEIGHT, SLACK, CodingLog
from tests.claude_logs import START
from tests.git_repositories import GitRepository
from tests.screens.driver import SMALL, matches_snapshot, run_app, wait_for_text


async def answer(app, text):
    app.screen.query_one("Input").value = str(text)
    await app.press("enter")


async def from_palette(app, action, text):
    await app.press(":")
    await answer(app, action)
    await answer(app, text)


async def test_a_line_shows_its_request_and_opens_its_edit(archive, tides):
    async with run_app(archive) as app:
        await app.press("p", "enter", "left", "b")
        assert "No chat in the archive wrote this line." in app.text
        await app.press("enter")
        assert isinstance(app.screen, BlameScreen)
        await app.press("]", "]")
        assert app.screen.list.selected.line == 5
        assert "you  The divers need to know when slack water is." in app.text
        await app.press("enter")
        assert isinstance(app.screen, ReaderScreen)
        assert app.screen.transcript.address == tides.slack_edit
        await app.press("escape", "r")
        assert app.screen.chat.block(app.screen.transcript.address).kind == "user"
        await app.press("escape", "w")
        assert "Find slack water" in app.text and "wrote its lines" in app.text


async def test_the_lens_that_cites_the_edit_opens_beside_it(archive, tides):
    async with run_app(archive) as app:
        library = app.app.services.library
        chat = library.open_chat(tides.height.name)
        first = next(iter(chat.blocks())).address
        asked = f"<<summary>>\n<<source:{first}>>\nAsked.\n"
        library.save(chat, "asked", asked)
        library.save(chat, "done", f"{asked}\n<<summary>>\n<<source:{tides.height_edit}>>\nDone.")
        await from_palette(app, "blame", "src/tides.py:3")
        await app.press("enter")
        assert isinstance(app.screen, LensViewer)
        addresses = [column.address for column in app.screen.columns]
        assert addresses == ["lens:done.b1", tides.height_edit]


async def test_why_steps_through_the_evidence(archive, tides):
    async with run_app(archive) as app:
        await from_palette(app, "why", tides.height_commit[:7])
        assert app.screen.preview.address == tides.height_edit
        await app.press("n", "enter")
        assert "git commit" in app.screen.chat.block(app.screen.transcript.address).text
        await from_palette(app, "why", "HEAD")
        assert "No chat in the archive made this commit." in app.text


async def test_blame_waits_for_the_edits_that_a_first_index_postponed(
    archive, tides, home, run, monkeypatch
):
    late = CodingLog("eeeeeeee", "Note the harbour's datum.", START + 9 * DAY - 60)
    late.edit("src/tides.py", SLACK, SLACK + BY_HAND)
    late.write(home)
    monkeypatch.setattr("fieldterm.chatlog.indexing.run.MIN_BYTES_TO_POSTPONE", 0)
    assert run("index", "--quick").code == 0
    async with run_app(archive) as app:
        indexer = app.app.services.indexer
        await app.press(":")
        await answer(app, "blame")
        indexer.progress = Progress("deriving", 1, 4)
        app.screen.query_one("Input").value = "src/tides.py"
        await app.pilot.press("enter")
        await wait_for_text(app, "Working out edits, commits and costs… 25%")
        catch_up(archive)
        indexer.progress = Progress("tools", 0, 4)
        await wait_for_text(app, "7 of 8 lines from 3 chats")


async def test_a_project_waits_for_its_files_and_commits(archive, tides):
    async with run_app(archive) as app:
        await app.press("p")
        app.app.services.indexer.progress = Progress("reading", 1, 2)
        await app.pilot.press("enter")
        await wait_for_text(app, "Reading chats… 50%")
        app.app.services.indexer.progress = None
        await wait_for_text(app, "The divers need to know")


async def test_a_checkout_is_asked_for_once(archive, tides, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with run_app(archive) as app:
        await app.press("p", "enter", "left", "b")
        assert "Where is tides checked out?" in app.text
        await answer(app, tmp_path)
        assert "git repository" in " ".join(app.text.split())
        await answer(app, "clone")
        assert "6 of 8 lines from 2 chats" in app.text
        await app.press("escape", "b")
        assert isinstance(app.screen, BlameScreen)


async def test_the_projects_own_folder_comes_before_the_apps(archive, tides, tmp_path, home, run):
    own = tmp_path / "ferry"
    shutil.copytree(tides.repository.folder, own)
    (own / "fares.txt").write_text("Two pounds.\n")
    log = CodingLog("dddddddd", start=tides.slack.time + 60, project="ferry")
    log.records[0]["cwd"] = str(own)
    log.write(home)
    assert run("index").code == 0
    async with run_app(archive) as app:
        await from_palette(app, "blame", "fares.txt")
        assert "Two pounds." in app.text and "not committed" in app.text


@pytest.mark.parametrize(
    ("action", "typed", "message"),
    [("blame", "src/waves.py", "There is no file src/waves.py"), ("why", "nope", "commit 'nope'")],
)
async def test_a_mistake_can_be_corrected(archive, tides, action, typed, message):
    async with run_app(archive, (200, 24)) as app:
        await from_palette(app, action, typed)
        assert isinstance(app.screen, Prompt) and message in app.text


async def test_odd_files_are_explained_or_shown_as_text(archive, tides):
    tides.repository.commit({"logo.png": b"\0\1", "empty": "", "odd.py": "\x1b[2J[b]\u2028x\n"})
    async with run_app(archive) as app:
        for path, shown in [("logo.png", "is a binary file"), ("empty", "is empty")]:
            await from_palette(app, "blame", path)
            assert shown in app.text
        await from_palette(app, "blame", tides.repository.folder / "odd.py")
        assert "␛[2J[b] x" in app.text


async def test_going_back_ends_git(archive, tides, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    pid_file = tmp_path / "pid"
    slow_git = tmp_path / "bin" / "git"
    slow_git.write_text(
        f'#!/bin/sh\ncase "$*" in *" blame "*) echo $$ > {pid_file}; exec sleep 100;; esac\n'
        f'exec {shutil.which("git")} "$@"\n'
    )
    slow_git.chmod(0o755)
    monkeypatch.setenv("PATH", f"{slow_git.parent}:{os.environ['PATH']}")

    def is_running():
        try:
            os.kill(int(pid_file.read_text()), 0)
        except ProcessLookupError:
            return False
        return True

    async with run_app(archive) as app:
        await app.press(":")
        await answer(app, "blame")
        app.screen.query_one("Input").value = "src/tides.py"
        await app.pilot.press("enter")
        await app.until(lambda: pid_file.exists() and pid_file.read_text())
        await app.until(lambda: "Reading the file's history" in app.text)
        assert is_running()
        await app.press("escape")
        await app.until(lambda: not is_running())
        assert isinstance(app.screen, ArchiveScreen) and not app.messages


async def blame(app):
    await from_palette(app, "blame", "src/tides.py:6")
    assert "6 of 8 lines from 2 chats" in app.text


async def why(app):
    await from_palette(app, "why", "HEAD~2")
    assert "made the commit" in app.text
    assert app.screen.preview.address == app.screen.list.selected.addresses[0]


@pytest.mark.parametrize(
    ("scene", "size"),
    [(blame, SMALL), (blame, (140, 40)), (why, SMALL)],
    ids=["80x24", "140x40", "why"],
)
def test_blame_picture(snap_compare, archive, tides, scene, size):
    assert matches_snapshot(snap_compare, archive, scene, size)


def test_blame_for_the_readme(snap_compare, archive, tmp_path, home, run, monkeypatch):
    local_day = (
        "def local_day(tide, zone):\n"
        "    # Not the UTC date: Gull Point is 7 h behind.\n"
        "    return tide.time.astimezone(zone).date()\n"
    )
    request = "Saturday's evening high tide shows up under Sunday. Group tides by the local date."
    chats = [
        ("aaaaaaaa", "Work out the height at any minute.", HEIGHT),
        ("bbbbbbbb", request, local_day),
        ("cccccccc", "Slack water for the divers, please.", SLACK),
    ]
    repository = GitRepository(tmp_path / "clone")
    text = BASE
    repository.commit({"tides/table.py": text}, START - DAY)
    for day, (session, asked, function) in enumerate(chats):
        log = CodingLog(session, asked, START + day * DAY)
        log.edit("tides/table.py", text, f"{text}\n{function}")
        log.write(home)
        text += f"\n{function}"
        repository.commit({"tides/table.py": text}, START + day * DAY + 60)
    assert run("index").code == 0
    monkeypatch.chdir(repository.folder)

    async def scene(app):
        await from_palette(app, "blame", "tides/table.py:9")
        assert app.screen.list.selected.request == request

    assert matches_snapshot(snap_compare, archive, scene, SMALL)
