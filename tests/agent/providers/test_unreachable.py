import socket

from fieldterm.agent.providers.models import Model, Models


async def test_a_local_server_that_is_down_gets_a_hint(harness):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        model = Model("ollama_chat/any", f"http://127.0.0.1:{unlistening.getsockname()[1]}")
        report = await harness.say("hello", models=Models(model))
    assert report.problem.endswith("cannot be reached. Is its server running?")
