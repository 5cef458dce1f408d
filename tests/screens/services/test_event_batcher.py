from fieldterm.engine.protocol import ChatChanged
from fieldterm.screens.services import event_batcher
from tests.agent.helpers import eventually


async def test_change_events_are_merged_and_none_is_lost(monkeypatch):
    monkeypatch.setattr(event_batcher, "INTERVAL_SECONDS", 0.01)
    received = []
    batcher = event_batcher.EventBatcher(received.append)
    for event in (ChatChanged(["a"]), ChatChanged(["b"]), ChatChanged(["c"]), None):
        batcher.add(event)
    assert received == [ChatChanged(["a"]), None]
    await eventually(lambda: received[2:] == [ChatChanged(["b", "c"])])
