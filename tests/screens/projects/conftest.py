from types import SimpleNamespace

import pytest

from tests.chatlog.attribution.history import BASE, BY_HAND, DAY, HEIGHT, HOUR, SLACK, CodingLog
from tests.claude_logs import START
from tests.git_repositories import GitRepository


@pytest.fixture
def tides(tmp_path, home, run, archive, monkeypatch):
    """Two chats that wrote one file, and a clone of their project, in which the app is opened."""
    repository = GitRepository(tmp_path / "clone")
    path = "src/tides.py"
    repository.commit({path: BASE}, START - 100 * DAY, "Start the tide tables")

    height = CodingLog("aaaaaaaa", "Work out the height of the water between two readings.")
    height_edit = height.append(path, HEIGHT)
    height_commit = repository.commit({path: BASE + HEIGHT}, START + 10, "Interpolate the height")
    height.shell("git commit -a", f"[main {height_commit[:7]}] Interpolate the height")
    height.reply("The height is interpolated now.")

    slack = CodingLog("bbbbbbbb", "The divers need to know when slack water is.", START + DAY)
    slack_edit = slack.edit(path, HEIGHT, HEIGHT + SLACK)
    slack.edit("README.md", "Tides.\n", "Tides, and slack water.\n")
    slack.shell("git switch -c divers", "Switched to a new branch 'divers'")
    slack.reply("It is in `slack_water`.", gitBranch="divers")
    text = BASE + HEIGHT + SLACK
    slack_commit = repository.commit({path: text}, START + DAY + HOUR, "Find slack water")
    repository.commit({path: text + BY_HAND}, START + 9 * DAY, "Add the harbour's datum")

    other = CodingLog("cccccccc", "Bake a rye loaf.", START - DAY, project="bakery")
    for log in (height, slack, other):
        log.write(home)
    assert run("index").code == 0
    monkeypatch.chdir(repository.folder)
    return SimpleNamespace(
        repository=repository,
        height=height,
        height_edit=height_edit,
        height_commit=height_commit,
        slack=slack,
        slack_edit=slack_edit,
        slack_commit=slack_commit,
    )
