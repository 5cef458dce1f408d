"""A real llama-server and a tiny real model. This tests the protocol, not the answers."""

import json
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest

from fieldterm.agent.providers.models import Model, Models, ScriptStep
from fieldterm.agent.types import Permissions
from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.sources.own import records as r
from fieldterm.engine import protocol as p
from fieldterm.lenses.checks import check_lens
from fieldterm.lenses.library import Library
from fieldterm.lenses.requests import LensRequest
from fieldterm.settings import save_setting
from tests.agent.helpers import step
from tests.engine.helpers import wait_until
from tests.requirements import require

MODELS = Path(__file__).parents[2] / ".models"


@pytest.fixture
def llama(home, request):
    """Its context is the test's parameter."""
    server = MODELS / "llama" / "bin" / "llama-server"
    require(
        (server.exists() and (MODELS / "smol.gguf").exists()),
        "llama-server and a small model, which .ci/build-llm installs",
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # One thread, since two wait for each other by spinning when other tests hold a core.
    options = f"--host 127.0.0.1 --port {port} -c {request.param} -np 1 -t 1".split()
    options += ["-n", "60", "--temp", "0", "--jinja"]
    files = [
        "-m",
        MODELS / "smol.gguf",
        "--chat-template-file",
        Path(__file__).with_name("tools.jinja"),
    ]
    with (home / "llama.log").open("w") as log:
        process = subprocess.Popen([server, *options, *files], stdout=log, stderr=log)

    def is_ready():
        assert process.poll() is None, (home / "llama.log").read_text()
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/health").status == 200
        except OSError:
            return False

    try:
        wait_until(is_ready)
        yield Models(Model("openai/smol", f"http://127.0.0.1:{port}/v1"), silence=600)
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize("llama", [6144], indirect=True)
async def test_a_real_server_streams_a_turn_after_a_real_overflow(harness, llama):
    save_setting("auto_compact", False)  # So that the server itself must refuse the request.
    await harness.play(ScriptStep(final="Noted."), text="tide " * 4000)
    await harness.play(
        step("list_boxes"), ScriptStep(final="There are none."), text="List the boxes."
    )
    report = await harness.say("Say hello.", Permissions(rounds=1), models=llama)
    assert report.ending in ("done", "capped"), report.problem
    assert "The context overflowed" in harness.notes
    assert report.reply or report.tool_calls
    assert [line for line in harness.chat.log.lines if isinstance(line, r.Replied)][
        -1
    ].usage.output > 0
    charges = map(json.loads, (harness.folder / "ledger.jsonl").read_text().splitlines())
    assert [charge["outcome"] for charge in charges] == ["overflow", "ok"]


@pytest.mark.parametrize("llama", [2048], indirect=True)
async def test_it_writes_a_valid_lens_over_a_sample_with_no_tools(harness, llama, archive, samples):
    """Nobody tells fieldterm how small it is."""
    index(archive, [samples / "claude-code"])
    info = max(archive.chats(), key=lambda chat: chat.user_turns)
    written = await harness.do(
        p.WriteLens("job", LensRequest("draft", info.id, "story", "What happened?"), llama)
    )
    library, chat = Library(archive), archive.load(info.id)
    lens = library.read(chat, "story")
    assert check_lens(chat, lens.markup).ok and not library.review(chat, lens).stale
    assert lens.record.model == "openai/smol" and lens.record.spend.output > 0
    assert all(block.text for block in lens.blocks) and not written.spend.left_machine
