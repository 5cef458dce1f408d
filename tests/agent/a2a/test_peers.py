"""Our client, against agents that are written with the SDK."""

import asyncio

import pytest

from fieldterm.agent.a2a import answers
from fieldterm.agent.a2a.envelope import Envelope
from fieldterm.agent.a2a.peer import Peer
from fieldterm.engine.a2a import server
from fieldterm.errors import FieldtermError
from tests.agent.a2a.helpers import name_server
from tests.agent.helpers import eventually

EVERY_KIND = [("1.0", True), ("1.0", False), ("0.3", True), ("0.3", False)]


@pytest.mark.parametrize("boat", EVERY_KIND, indirect=True, ids=str)
async def test_a_conversation_goes_on_in_one_context(boat):
    peer = Peer("boat")
    assert await peer.ask("hello") == "Ahoy"
    assert (await peer.ask("ask me")).startswith("Which port?\n\n(The agent waits")
    assert await peer.ask("Dover") == "High at noon."
    chart = await peer.ask("chart")
    assert '{"port": "Dover"}' in chart and "not opened: chart.png" in chart
    with pytest.raises(FieldtermError, match=r"^a2a:boat: its task failed: Fog, \[REDACTED\]$"):
        await peer.ask("fail")
    _, contexts, tasks = zip(*boat.heard, strict=True)
    assert len(set(contexts)) == 1 and tasks[1] == tasks[2] != tasks[3]


@pytest.mark.parametrize("boat", EVERY_KIND[::3], indirect=True, ids=str)
async def test_cancelling_cancels_the_remote_task(boat, monkeypatch):
    events = []
    add_event = answers.Answer.add_event
    monkeypatch.setattr(answers.Answer, "add_event", lambda *both: events.append(add_event(*both)))
    asking = asyncio.create_task(Peer("boat").ask("wait"))
    await eventually(lambda: events)
    asking.cancel()
    await asyncio.wait([asking])
    assert asking.cancelled() and boat.cancelled == 1


async def test_each_failure_names_the_peer_and_the_cause(boat, provider, monkeypatch):
    async def problem(text="tide"):
        with pytest.raises(FieldtermError, match=r"^a2a:boat: ") as raised:
            await Peer("boat").ask(text)
        return str(raised.value)

    monkeypatch.setattr(answers, "MAX_ANSWER_CHARS", 10)
    assert "over 10 characters" in await problem()
    name_server(boat.url, "timeout_seconds = 1")
    assert "within 1 s" in await problem("wait")
    name_server(boat.url, token="another-token")
    assert "refused the token" in await problem()
    name_server(provider.base("openai"))
    assert "HTTP 404" in await problem()
    with server.listen(0) as closed:
        name_server(server.url_of(closed))
    assert "cannot be reached" in await problem()


async def test_an_agent_that_takes_no_mail_is_not_given_it_as_a_task(boat):
    with pytest.raises(FieldtermError, match="takes no mail"):
        await Peer("boat").deliver(Envelope(id="1", sender="a@b", to="c", text="Hi", time=1))
    assert boat.heard == []


@pytest.mark.parametrize(
    ("name", "settings", "problem"),
    [
        ("ferry", {}, "no A2A server 'ferry'. They have: boat"),
        ("boat", {"url": "http://boat.invalid"}, "must be HTTPS"),
        ("boat", {"token": "${UNSET}"}, "UNSET was not set"),
        ("boat", {"token": "é"}, "a character"),
        ("boat", {"more": "port = 1"}, "unknown field `port`"),
    ],
)
def test_a_mistake_in_the_settings_is_named(name, settings, problem):
    name_server(**{"url": "https://boat.invalid"} | settings)
    with pytest.raises(FieldtermError, match=problem):
        Peer(name)
