"""Mail from one document's chat to another's, by way of a server."""

import pytest
from a2a.helpers import get_message_text, new_text_message
from a2a.types import Role, SendMessageRequest, TaskState

from fieldterm.agent.a2a.envelope import MAIL_EXTENSION
from fieldterm.agent.mail.inbox import Inbox
from fieldterm.agent.providers.models import Models
from fieldterm.agent.types import Permissions
from fieldterm.engine.a2a.executor import Executor
from fieldterm.engine.a2a.server import listen, url_of
from fieldterm.engine.a2a.turns import ServedAgent
from tests.agent.a2a.helpers import name_server, sdk_client, serving
from tests.agent.helpers import AgentHarness, step


@pytest.fixture
async def galley(tmp_path):
    """A chat on the machine `boat`, whose server has no model."""
    chat = AgentHarness(tmp_path / "galley")
    await chat.call("agent_directory")
    chat.inbox = Inbox(chat.tree.info().id)
    agent = ServedAgent(tmp_path / "served", Models(), Permissions(), shares_archive=False)
    async with serving(Executor(agent)) as chat.url:
        name_server(chat.url)
        yield chat
    await chat.close()


async def test_mail_arrives_once_and_waits_for_the_next_turn(harness, galley, monkeypatch):
    monkeypatch.setenv("LAB_API_KEY", "sk-from-the-shell")
    for _ in range(2):
        sent = await harness.call(
            "agent_message", to="galley@boat", text="Tea? sk-from-the-shell", key="tea"
        )
        assert sent["state"] == "delivered"
    [mail] = galley.inbox.messages()
    assert (mail.id, mail.text, mail.hops) == (sent["id"], "Tea? [REDACTED]", 1)
    assert mail.sender == f"{harness.tree.info().id}@shore"

    galley.chats.mail.check()
    incoming = galley.chat.session.incoming
    assert incoming.pending == [mail] and incoming.waking_message() is None
    await galley.call("agent_directory")
    assert "Tea?" in str(galley.blocks) and galley.inbox.messages() == []


async def test_each_failure_reaches_the_sender(harness, galley):
    async def problem(to):
        return (await harness.call("agent_message", to=to, text="Tea?"))["message"]

    assert "No chat here is named 'bridge'" in await problem("bridge@boat")
    assert "no A2A server 'ferry'" in await problem("galley@ferry")
    assert "Name a chat" in await problem("@boat")
    unapproved = step("agent_message", to="galley@boat", text="Tea?")
    await harness.play(unapproved, permissions=Permissions())
    assert "use the network" in harness.results[-1]["message"]
    with listen(0) as closed:
        name_server(url_of(closed))
    assert "cannot be reached" in await problem("galley@boat")
    assert galley.inbox.messages() == []


async def test_faulty_metadata_is_rejected(galley):
    whole = {"id": "1", "from": "cook@shore", "to": "galley", "text": "Tea?", "time": 1}
    faults = [
        ("text", "Expected `object`"),
        (whole | {"from": "cook"}, "$.from"),
        (whole | {"hops": -1}, "$.hops"),
        (whole | {"text": " "}, "empty"),
    ]
    async with sdk_client(galley.url, streaming=False) as client:
        for metadata, problem in faults:
            message = new_text_message("Mail", role=Role.ROLE_USER)
            message.metadata.update({MAIL_EXTENSION: metadata})
            events = client.send_message(SendMessageRequest(message=message))
            [status] = [event.task.status async for event in events]
            assert status.state == TaskState.TASK_STATE_REJECTED
            assert problem in get_message_text(status.message)
    assert galley.inbox.messages() == []
