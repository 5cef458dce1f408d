import pytest

from fieldterm.agent.a2a import sdk

sdk.load("a2a.client")  # This turns the SDK's tracing off before any test imports it.


@pytest.fixture
async def boat(request, monkeypatch):
    """Its card names another port, as it would behind a tunnel, and lists no mail."""
    from fieldterm.agent.a2a import connection
    from fieldterm.engine.a2a import server
    from tests.agent.a2a.harbourmaster import Harbourmaster
    from tests.agent.a2a.helpers import TOKEN, name_server, serving

    version, streams = getattr(request, "param", ("1.0", True))
    our_card = server.agent_card

    def card(url):
        changed = our_card(url)
        del changed.supported_interfaces[1 if version == "1.0" else 0]
        del changed.capabilities.extensions[:]
        changed.capabilities.streaming = streams
        return changed

    monkeypatch.setattr(server, "agent_card", card)
    monkeypatch.setattr(connection, "POLL_SECONDS", 0.01)
    monkeypatch.setenv("BOAT_TOKEN", TOKEN)
    agent = Harbourmaster()
    with server.listen(0) as silent:
        async with serving(agent, card_url=server.url_of(silent)) as agent.url:
            name_server(agent.url, token="${BOAT_TOKEN}")
            yield agent
