"""Zooming from a summary in the agent's chat into the messages that it cites."""

from fieldterm.agent.chat_log import ChatLog
from fieldterm.chatlog.indexing.run import index
from fieldterm.chatlog.sources.own import records as r
from fieldterm.screens.lenses.viewer import LensViewer
from tests.screens.agent.test_agent_chat import send
from tests.screens.driver import run_workspace, wait_for_text

GOAL = "Please make the tide table show high water for each harbour."


async def test_z_opens_a_summary_beside_what_it_cites(archive, document, boxes):
    log = ChatLog(document, "document")
    long_answer = "The table now shows high water. " * 100
    for question, answer in ((GOAL, long_answer), ("Thanks", "Welcome.")):
        log.append(r.Request(*log.next_node(), question))
        reply = r.Reply(*log.next_node(), "some-model")
        log.append(reply, r.Words(reply.id, answer), r.Replied(reply.id), r.End(reply.id, "done"))
    async with run_workspace(archive, boxes, (100, 30)) as app:
        await app.pilot.press("A")
        await wait_for_text(app, "Welcome.")
        await send(app, "/compact", until="is now about")
        await wait_for_text(app, "Compacted")
        index(archive, [log.path.parent])

        await app.pilot.press("tab", "z")
        await app.until(lambda: isinstance(app.screen, LensViewer))
        lens, chat = app.screen.levels
        first_cited = next(iter(lens.cites.values()))[0]
        assert chat.chat.block(first_cited).text == GOAL
        await wait_for_text(app, "6 blocks")
        assert "Goal" in app.text and "ask the person" not in app.text
