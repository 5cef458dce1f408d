"""Counts the tokens sent to a model to write a lens, against those of the chat's `read` view.

python benchmarks/lens_cost.py

The chat is synthetic. The model is a loopback server that cites what it is shown. Every token of
every request counts as uncached, tools and instructions included, by litellm's tokenizer.
"""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

import corpora
from measurement import Table, use_bare_environment

sys.path.insert(0, str(Path(__file__).parents[1]))


async def main(scratch: Path) -> int:
    home = corpora.claude_logs(scratch / "home", 0, long_turns=600)
    use_bare_environment(home)
    from fieldterm.agent.providers import provider
    from fieldterm.chatlog import views
    from fieldterm.chatlog.indexing import index
    from fieldterm.chatlog.store import Archive
    from fieldterm.engine.protocol import WriteLens
    from fieldterm.lenses.requests import LensRequest
    from tests.agent.helpers import AgentHarness
    from tests.agent.provider_server import Provider
    from tests.agent.test_lens_writing import write_valid_lens

    count_tokens = (await provider.load()).token_counter
    with Archive.open() as archive:
        index(archive, quick=True)
        chat = archive.load(max(archive.chats(), key=lambda info: info.blocks).id)
        view_tokens = count_tokens(text=views.read(chat, archive.get, page_chars=None).text)
    server = Provider()
    harness = AgentHarness(scratch / "doc", server)
    table = Table()
    server.otherwise = write_valid_lens
    for window in (2048, 8192, 128_000):
        harness.models.context_tokens = window
        server.requests.clear()
        lens_request = LensRequest(
            "draft", chat.info.id, f"lens-{window}", "The decisions and why."
        )
        await harness.do(WriteLens("job", lens_request, harness.models))
        texts = [
            message.get("content") or json.dumps(message)
            for request in server.requests
            for message in request["messages"]
        ]
        texts += [json.dumps(request.get("tools", "")) for request in server.requests]
        sent = sum(count_tokens(text=text) for text in texts)
        measured = f"{sent:,} tokens in {len(server.requests)} requests; the view {view_tokens:,}"
        table.add_row(f"A lens, with a window of {window:,}", measured, sent / view_tokens, "×", 2)
    await harness.close()
    server.stop()
    return table.exit_code


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(asyncio.run(main(Path(folder))))
