"""Lenses by a model, recall and MCP, from the command line and in the app."""

import json
import os
import threading

import pytest
from mcp import Client, StdioServerParameters

from fieldterm.agent.providers.models import Model
from fieldterm.engine import protocol as p
from fieldterm.screens.lenses.viewer import LensViewer
from fieldterm.screens.reader.screen import ReaderScreen
from fieldterm.settings import load_settings
from tests.agent.helpers import COUNTER
from tests.agent.provider_server import ModelReply
from tests.agent.test_lens_writing import FIRST, PLANTED, SECOND, block, write_valid_lens
from tests.claude_logs import ClaudeLog
from tests.cli.test_ask import FIELDTERM
from tests.engine.helpers import BoxDriver
from tests.screens.driver import SMALL, run_app
from tests.screens.test_snapshots import matches_snapshot
from tests.screens.workspace.test_workspace import run_workspace, wait_for_text


@pytest.fixture
def log(home, run, document, monkeypatch):
    monkeypatch.setenv("FIELDTERM_DOC", str(document))
    log = ClaudeLog()
    log.turn("Which datum should the table use?", f"Use chart datum. The key is {PLANTED}.")
    log.write(home)
    run("index")
    return log


@pytest.fixture
def model(provider):
    provider.otherwise = write_valid_lens
    return {"model": "openai/mine", "api_base": provider.base("openai")}


def test_draft_and_update_by_a_model_and_offline(run, log, home, provider, model):
    flags = "--model", model["model"], "--api-base", model["api_base"]
    drafted = run("lens", "draft", "tides", "why", "--brief", "The decisions", *flags, "--json")
    assert drafted.json["ok"] and "Nothing left this machine" in drafted.err
    run("lens", "draft", "tides", "plain")
    log.turn("Print the table for the harbour", "It prints on one page now.")
    log.write(home)
    assert "No model is set up" in run("lens", "update", "tides", "why").err
    assert run("lens", "update", "tides", "why", *flags).out == "Saved tides/aaaaaaaa#why\n"
    assert run("lens", "update", "tides", "plain").code == 0 and len(provider.requests) == 2
    assert "Print the table" in run("lens", "read", "tides", "plain").out
    assert [lens["stale"] for lens in run("lens", "list", "--json").json] == [False, False]
    assert run("lens", "update", "tides", "plain").out == "It is up to date.\n"


def test_a_script_can_write_the_lens(run, log, tmp_path):
    arguments = {"chat": "tides", "name": "why", "markdown": block(SECOND)}
    (script := tmp_path / "s.json").write_text(
        json.dumps([{"tool": "lens.write", "arguments": arguments}])
    )
    assert run("lens", "draft", "tides", "why", "--brief", "Why", "--script", script).code == 0
    assert run("lens", "read", "tides", "why", "--json").json["record"]["model"] == "scripted"


@pytest.mark.parametrize(
    "command", [("recall", "datum?"), ("lens", "draft", "tides", "a", "--brief", "b")]
)
def test_headless_a_remote_model_is_refused_by_name_before_anything_starts(
    run, log, document, command
):
    refused = run(*command, "--model", "anthropic/any")
    assert refused.code == 1 and "anthropic" in refused.err and "--allow-remote" in refused.err
    assert not document.exists()


def test_with_no_model_recall_quotes_the_answer(run, log):
    found = run("recall", "What did we say about the chart datum?", "--json").json
    assert [citation["address"] for citation in found["citations"]] == [SECOND]
    assert found["answer"].startswith("Use chart datum.")
    nothing = run("recall", "Which anchor chain for the table?", "--json").json
    assert nothing["citations"] == [] and "No evidence" in nothing["answer"]


def served(*arguments):
    command = StdioServerParameters(
        command=str(FIELDTERM[0]), args=["mcp", *map(str, arguments)], env=dict(os.environ)
    )
    return Client(command)


async def called(client, name, /, **arguments):
    result = await client.call_tool(name, arguments)
    return result.is_error, json.loads(result.content[0].text)


async def test_the_sdks_client_reads_and_writes_through_mcp(log, run):
    async with served() as client:
        hints = {t.name: t.annotations.read_only_hint for t in (await client.list_tools()).tools}
        assert hints.pop("lens_write") is False and len(hints) == 12 and all(hints.values())
        _, found = await called(client, "chatlog_search", query="chart")
        chat = found["hits"][0]["chat"]
        _, read = await called(client, "chatlog_read", chat=chat)
        assert f"[{SECOND}]" in read["text"] and "[REDACTED]" in read["text"]
        assert "ghp_" not in json.dumps([found, read])
        for name, arguments in [
            ("chatlog_read", {}),
            ("chatlog_read", {"chat": "none"}),
            ("run_box", {}),
        ]:
            assert (await called(client, name, **arguments))[0]
        assert (await called(client, "lens_write", chat=chat, name="a", markdown=block("no.b0")))[0]
        assert not (
            await called(client, "lens_write", chat=chat, name="a", markdown=block(SECOND))
        )[0]
    assert run("lens", "list", "--json").json[0]["name"] == "a"


async def test_a_documents_tools_pass_its_guards_and_approvals(log, archive, document):
    boxes = BoxDriver(document)
    boxes.run("Counter", f"{COUNTER}\ncounter.guard(lambda call: call.tool != 'delete_box')")
    code = f"print('${{a.b}}', '{PLANTED}')"
    async with served("--doc", document) as client:
        assert {"bump", "run_box"} < {tool.name for tool in (await client.list_tools()).tools}
        assert await called(client, "bump", by=2) == (False, {"result": 2})
        assert "guard" in (await called(client, "delete_box", box="Counter"))[1]["message"]
        await called(client, "new_box", name="Say", code=code)
        assert "--yes" in (await called(client, "run_box", box="Say"))[1]["message"]
        async with run_workspace(archive, boxes) as app:
            call = app.app.run_worker(called(client, "run_box", box="Say"), group="indexer")
            await app.until(lambda: "chat of other agents" in app.messages)
            await app.press("M")
            await wait_for_text(app, "Yes, once")
            await app.press("enter")
            assert (await call.wait())[1]["output"] == "${a.b} [REDACTED]"
    async with served("--doc", document, "--yes") as client:
        assert not (await called(client, "run_box", box="Say"))[0]
    assert boxes(p.ReadChat(p.OUTSIDE_CHAT)).lines


async def test_a_sentence_gives_a_lens_that_is_refined_and_updated(
    archive, log, home, run, provider, model
):
    provider.will(ModelReply("Hm", wait=threading.Event()))
    async with run_app(archive, demo=False, **model) as app:
        await app.press("enter", "D", "down", "enter")
        await app.until(lambda: provider.requests)
        await wait_for_text(app, "0% written")
        await app.press("escape")
        assert isinstance(app.screen, ReaderScreen)
        await app.press("D")
        await app.type("what went wrong", "enter")
        await app.until(lambda: isinstance(app.screen, LensViewer))
        await wait_for_text(app, "They worked on it")
        assert "The brief: what went wrong" in provider.sent and "what-went" in app.text
        await app.press("t")
        await app.type("Shorter", "enter")
        await app.until(lambda: "Shorter" in provider.sent and isinstance(app.screen, LensViewer))
        await app.press("escape")
        log.turn("One more thing", "Done too.")
        log.write(home)
        await wait_for_text(app, "One more thing")
        await app.press("z", "u")
        await app.until(
            lambda: (
                len(getattr(app.screen, "levels", [0])) > 1
                and app.screen.levels[0].chat.info.blocks == 2
            )
        )


async def test_the_app_asks_before_text_leaves_and_an_answer_opens_its_block(
    archive, log, provider, model, monkeypatch
):
    monkeypatch.setattr(Model, "is_remote", True)
    provider.will(f"Chart datum [{SECOND}].")
    async with run_app(archive, demo=False, **model) as app:
        await app.press("A")
        await app.type("Which chart datum?", "enter")
        assert "Send text from your archive to 127.0.0.1" in app.text
        await app.press("down", "down", "enter")
        assert "Use chart datum." in app.text and not provider.requests
        await app.type("?", "enter", "up", "enter")
        await wait_for_text(app, "Chart datum. [1]")
        await app.press("enter")
        assert app.screen.transcript.address == SECOND and "ghp_" not in provider.sent
    assert load_settings().allow_remote == (f"127.0.0.1:{provider.server_port}",)


async def test_a_projects_story_zooms_down_to_one_message_and_goes_on_from_it(
    archive, log, provider, model
):
    provider.will("Then use metres.")
    async with run_app(archive, demo=False, **model) as app:
        await app.press("S", "enter")
        await app.until(lambda: isinstance(app.screen, LensViewer))
        await app.press("right", "right", "right")
        assert (app.screen.chat.info.name, app.screen.transcript.address) == (log.name, FIRST)
        await app.press("C")
        await wait_for_text(app, "which continues")
        await app.type("And the units?", "enter")
        await wait_for_text(app, "Then use metres.")
        assert "Which datum" in provider.sent and "Use chart" not in provider.sent
        await app.press("tab", "O")
        assert isinstance(app.screen, ReaderScreen) and app.screen.transcript.address == FIRST


def test_picture_of_an_answer(snap_compare, archive):
    from fieldterm.demo import install_demo

    async def scene(app):
        await app.press("A")
        await app.type("Why did the evening tides land on the wrong day?", "enter")
        assert app.screen.citations.items

    install_demo(archive)
    assert matches_snapshot(snap_compare, archive, scene, SMALL)
