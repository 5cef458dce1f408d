import socket

from fieldterm.agent.providers.models import Model, Models


async def test_a_local_server_that_is_down_is_asked_after(harness):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        model = Model("ollama_chat/any", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        report = await harness.say("hello", models=Models(model))
    assert report.problem.endswith("cannot be reached. Is its server running?")
