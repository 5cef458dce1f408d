"""Continuing an archived coding chat in the app offers its repository."""

from fieldterm.chatlog.indexing.run import index
from tests.claude_logs import ClaudeLog, address
from tests.git_repositories import GitRepository
from tests.screens.driver import run_workspace, wait_for_text


async def test_the_repository_opens_only_when_the_person_chooses_it(archive, boxes, home):
    shop = GitRepository(home.resolve() / "shop").folder
    log = ClaudeLog(project="shop")
    answer = log.turn("Add a till.")
    for record in log.records:
        record["cwd"] = str(shop)
    index(archive, [log.write(home)])
    boxes.new("first", "1")
    async with run_workspace(archive, boxes) as app:
        app.app.navigator.open_agent_chat("", f"/continue {log.name} {address(answer)}")
        await wait_for_text(app, "Let the agent work there")
        assert "/repo ~/shop" in app.text and app.app.services.scope is None
        await app.press("down", "enter")
        await wait_for_text(app, "The agent works in ~/shop.")
        assert "in shop/" in app.text.splitlines()[0]
        await app.type("/repo off", "enter")
        await wait_for_text(app, "The agent has no repository.")
        assert app.app.services.scope is None
