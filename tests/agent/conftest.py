import pytest

from fieldterm.agent.providers import asking
from tests.agent.driving import Desk


@pytest.fixture
async def desk(tmp_path, provider, monkeypatch):
    monkeypatch.setattr(asking, "_WAITS", (0.0, 0.0, 0.0))
    yield (opened := Desk(tmp_path / "doc", provider))
    await opened.close()


@pytest.fixture(params=["openai", "anthropic"])
def wire(request, desk):
    desk.models = desk.models_for(request.param)
    return request.param
