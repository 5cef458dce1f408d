import pytest

from fieldterm.agent.providers import client
from tests.agent.helpers import AgentHarness


@pytest.fixture
async def harness(tmp_path, provider, monkeypatch):
    monkeypatch.setattr(client, "RETRY_DELAYS", (0.0, 0.0, 0.0))
    yield (opened := AgentHarness(tmp_path / "doc", provider))
    await opened.close()


@pytest.fixture(params=["openai", "anthropic"])
def wire(request, harness):
    harness.models = harness.models_for(request.param)
    return request.param
