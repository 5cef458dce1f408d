import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.folders import make_private
from tests.claude_logs import ClaudeLog


@pytest.fixture
def add_chat(team_database, tmp_path):
    """Store a small chat as a member who has its project. Returns their archive and its id."""

    def add_chat(role="ann", project="tides", session="aaaaaaaa"):
        log = ClaudeLog(session, project)
        log.user(f"When is high water, {session}?")
        log.result(log.call("Bash", command="tides"), "at noon")
        log.reply("At noon.", usage=(100, 10))
        team_database.add_member(role, project)
        archive = team_database.archive(role, make_private(tmp_path / role))
        index(archive, [log.write(tmp_path / role / "home")])
        return archive, archive.find(log.name).id

    return add_chat
