import pytest

from fieldterm.screens.archive.screen import ArchiveScreen
from fieldterm.screens.blame.why_screen import WhyScreen
from fieldterm.screens.reader.screen import ReaderScreen
from tests.chatlog.attribution.history import DAY
from tests.claude_logs import START
from tests.git_repositories import GitRepository
from tests.screens.driver import SMALL, matches_snapshot, run_app

WIDE = (140, 40)


def commits(app):
    return [(commit.subject, bool(commit.made_in_chat)) for commit in app.screen.commits.items]


async def test_commits_of_chats_and_of_git_are_listed_once_and_lead_to_why(archive, tides):
    async with run_app(archive) as app:
        await app.press("p", "enter", "tab")
        assert commits(app) == [
            ("Add the harbour's datum", False),
            ("Find slack water", False),
            ("Interpolate the height", True),
            ("Start the tide tables", False),
        ]
        await app.press("j", "enter")
        assert [chat.name for chat in app.screen.list.items] == [tides.slack.name]
        await app.press("enter")
        assert app.screen.transcript.address == tides.slack_edit


async def test_a_rebased_commit_is_listed_once(archive, tides):
    tides.repository.git("rebase", "--force-rebase", "HEAD~3", time=START + 20 * DAY)
    assert tides.height_commit not in tides.repository.git("rev-list", "HEAD")
    async with run_app(archive) as app:
        await app.press("p", "enter")
        assert [made for subject, made in commits(app) if "height" in subject] == [True]


async def test_an_unrelated_checkout_adds_no_commits(archive, tides, tmp_path, monkeypatch):
    GitRepository(tmp_path / "other").commit({"README.md": "Bread.\n"}, message="Knead")
    monkeypatch.chdir(tmp_path / "other")
    async with run_app(archive) as app:
        await app.press("p", "enter", "tab")
        assert commits(app) == [("Interpolate the height", True)]
        assert "no checkout on this machine" in app.text
        await app.press("enter")
        assert isinstance(app.screen, WhyScreen)
        assert "from the logs alone" in app.text and "Work out the height" in app.text
        await app.press("escape", "c")
        app.screen.query_one("Input").value = str(tides.repository.folder)
        await app.press("enter")
        assert len(commits(app)) == 4


async def test_a_file_leads_to_each_chat_at_its_edit(archive, tides):
    async with run_app(archive) as app:
        await app.press("p", "enter", "left", "enter")
        names = [change.chat.name for change in app.screen.list.items]
        assert names == [tides.slack.name, tides.height.name]
        await app.press("j")
        assert app.screen.preview.address == tides.height_edit
        await app.press("enter")
        assert isinstance(app.screen, ReaderScreen)
        assert app.screen.transcript.address == tides.height_edit


async def test_a_row_is_found_by_typing(archive, tides):
    async with run_app(archive) as app:
        await app.press("p", "enter", "left")
        await app.type("/readme", "enter")
        assert app.screen.files.selected.path == "README.md"


async def test_projects_are_merged_and_split(archive, tides):
    def listed():
        return {project.name: project.chats for project in app.screen.list.items}

    async with run_app(archive) as app:
        await app.press("G", "p")
        assert app.screen.list.selected.name == "bakery"
        await app.press("m", "enter")
        assert listed() == {"tides": 3}
        await app.press("s", "enter")
        assert listed() == {"tides": 2, "bakery": 1}
        await app.press("m", "enter", "escape")
        assert isinstance(app.screen, ArchiveScreen)
        assert {chat.project for chat in app.screen.list.items} == {"tides"}


async def test_filters_need_no_words(archive, tides):
    async def found(query):
        app.screen.input.value = query
        await app.settle()
        return [result.name for result in app.screen.list.items]

    height, slack = tides.height.name, tides.slack.name
    async with run_app(archive) as app:
        assert await found("project:tides") == [slack, height]
        assert await found("after:2026-03-02") == [slack]
        assert await found("project:tides before:2026-03-02") == [height]
        assert await found("branch:divers") == [slack]
        assert await found(f"commit:{tides.height_commit}") == [height]
        assert await found("file:README.md") == [slack]
        assert "README.md +1 -1 Tides, and slack water." in app.text
        assert set(await found("file:tides.py water")) == {height, slack}
        assert height not in await found("branch:divers readings between")
        await app.press("?")
        assert all(name in app.text for name in ("file:", "branch:", "commit:", "need no"))


async def project_list(app):
    await app.press("p")
    assert "/home/someone/tides" in app.text


async def project(app):
    await app.press("p", "enter", "tab")
    assert "● " in app.text and "Find slack water" in app.text


async def file_history(app):
    await app.press("p", "enter", "left", "enter")
    assert "def slack_water" in app.text


@pytest.mark.parametrize(
    ("scene", "size"),
    [(project_list, SMALL), (project, SMALL), (project, WIDE), (file_history, SMALL)],
    ids=["list", "80x24", "140x40", "file"],
)
def test_project_picture(snap_compare, archive, tides, scene, size, monkeypatch):
    monkeypatch.setenv("HOME", str(tides.repository.folder.parent))  # The checkout is `~/clone`.
    assert matches_snapshot(snap_compare, archive, scene, size)
