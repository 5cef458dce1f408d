import pytest

from fieldterm.engine.client import Client
from fieldterm.errors import FieldtermError
from tests.agent.helpers import AgentHarness


@pytest.fixture
async def open_chat(tmp_path, provider, monkeypatch):
    """Opens documents in this process. They have no sockets, so their mail goes by files."""

    def refuse(*arguments, **options):
        raise FieldtermError("No engine may start in this test.")

    monkeypatch.setattr(Client, "connect", refuse)
    opened = []

    async def open_chat(name, greet=True):
        folder = tmp_path / name
        folder.parent.mkdir(exist_ok=True)
        opened.append(harness := AgentHarness(folder, provider))
        if greet:
            await harness.play(text="Hello")
        return harness

    yield open_chat
    for harness in opened:
        await harness.close()
