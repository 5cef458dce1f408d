"""Real engines, which reach each other by their sockets, and start each other."""

import pytest

from fieldterm.agent.mail import directory
from fieldterm.agent.mail.message import Message
from fieldterm.agent.providers.models import Model, Models, Script, ScriptStep
from fieldterm.chatlog.sources.own import records as r
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.engine.shutdown import stop_engine
from tests.agent.helpers import eventually, step
from tests.agent.provider_server import calls


@pytest.fixture
def documents(tmp_path):
    yield (folders := [tmp_path / "moon", tmp_path / "tides"])
    for folder in folders:
        stop_engine(folder)


def mail_in(client):
    lines = client.call(p.ReadChat()).lines
    return [line.mail for line in lines if isinstance(line, r.Wake | r.Steer) and line.mail]


async def test_a_stopped_engine_is_started_and_answers(documents, provider, monkeypatch):
    moon, tides = documents
    provider.will("Ready.", calls("agent_message", to="moon", text="At noon."), "Answered.")
    with Client.connect(tides, "test") as client:
        models = Models(Model("openai/gpt-4o", provider.base("openai")))
        assert client.call(p.Say("Hello", models=models)).reply == "Ready."
    stop_engine(tides)

    steps = [step("agent_message", to="tides", text="High water?"), ScriptStep(final="Asked")]
    with Client.connect(moon, "test") as client:
        client.call(p.Say("Ask", models=Models(script=Script(steps))))
        [answer] = await eventually(lambda: mail_in(client))
        assert (answer.name, answer.text, answer.hops) == ("tides", "At noon.", 2)
        await eventually(lambda: len(provider.requests) == 3)
        assert "> High water?" in provider.sent
        assert "delivered" in provider.sent  # The answer went by the socket.

        monkeypatch.setenv("FIELDTERM_IN_A_BOX", "1")
        with Client.connect(moon, "box") as box:
            to = directory.resolve("moon").address
            box.call(p.DeliverMail(Message(to=to, kind="person", text="It is I")))
        await eventually(lambda: len(mail_in(client)) == 2)
        assert mail_in(client)[1].kind == "agent"
