"""Our server and a real engine, driven by the SDK's own client."""

import asyncio
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from a2a.helpers import get_artifact_text, get_message_text, new_raw_part, new_text_message
from a2a.types import CancelTaskRequest, Role, SendMessageRequest, TaskState

from fieldterm.agent.checkout.location import whole_scope
from fieldterm.agent.providers.models import Models, Script, ScriptStep
from fieldterm.agent.types import Permissions
from fieldterm.demo import install_demo
from fieldterm.engine.a2a import executor
from fieldterm.engine.a2a.executor import Executor
from fieldterm.engine.a2a.turns import ServedAgent
from fieldterm.engine.shutdown import stop_engine
from tests.agent.a2a.helpers import TOKEN, sdk_client, serving
from tests.agent.helpers import KEY, eventually, step


def scripted(document, *steps, shares_archive=False, **permissions):
    steps = [ScriptStep(final=each) if isinstance(each, str) else each for each in steps]
    models = Models(script=Script(steps), secrets=[KEY])
    return Executor(ServedAgent(document, models, Permissions(**permissions), shares_archive))


def request(text, **ids):
    return SendMessageRequest(message=new_text_message(text, role=Role.ROLE_USER, **ids))


async def send(client, text, **ids):
    return [event async for event in client.send_message(request(text, **ids))]


def status_of(events):
    last = events[-1]
    status = last.task.status if last.HasField("task") else last.status_update.status
    state = TaskState.Name(status.state).removeprefix("TASK_STATE_").lower()
    return state, get_message_text(status.message)


def logs(document):
    return [path.read_text() for path in document.rglob("*a2a*.jsonl")]


async def test_a_conversation_in_both_versions_of_the_protocol(document):
    agent = scripted(
        document,
        step("new_box", name="Tide", code="6 * 7"),
        step("run_box", box="Tide"),
        step("ask_user", question="Which port?"),
        f"High at noon, says {KEY}.",
    )
    async with serving(agent) as url:
        async with sdk_client(url) as client:
            events = await send(client, "/mode yolo")
            task = events[0].task
            updates = [get_message_text(each.status_update.status.message) for each in events]
            assert updates[2:5] == ["[new_box]", "[run_box]", "[ask_user]"]
            assert status_of(events) == ("input_required", "Which port?")
            assert "needs a person's approval" in logs(document)[0]

        async with sdk_client(url, version="0.3", streaming=False) as client:
            events = await send(client, "Dover", context_id=task.context_id, task_id=task.id)
            assert status_of(events)[0] == "completed" and len(logs(document)) == 1
            [reply] = events[-1].task.artifacts
            assert get_artifact_text(reply) == "High at noon, says [REDACTED]."

            await asyncio.to_thread(stop_engine, document)
            assert status_of(await send(client, "Anew"))[0] == "input_required"
            assert len(logs(document)) == 2


async def test_an_answer_from_the_archive_needs_its_owners_consent(document, archive):
    install_demo(archive)
    steps = [step("chatlog.search", query="midnight"), step("list_boxes"), "It was the rollover."]
    for shares in (False, True):
        agent = scripted(document, *steps, shares_archive=shares, yes=True)
        async with serving(agent) as url, sdk_client(url) as client:
            events = await send(client, "What went wrong?")
        assert ("rollover" in str(events)) == ("list_boxes" in str(events)) == shares
        assert ("--allow-remote" in status_of(events)[1]) == (not shares)


async def test_cancelling_or_ending_the_server_stops_the_turn(document, tmp_path, monkeypatch):
    monkeypatch.setattr(executor, "MAX_OPEN_TASKS", 1)
    (repo := tmp_path / "repo").mkdir()
    scope = whole_scope(repo)
    agent = scripted(document, step("bash", command="sleep 300"), yes=True, scope=scope)

    def count(text):
        return sum(text in log for log in logs(document))

    async with serving(agent) as url, sdk_client(url, streaming=False, polling=True) as client:
        [event] = await send(client, "Wait")
        await eventually(lambda: count("sleep 300") == 1)
        async with sdk_client(url) as other:
            assert "open already" in status_of(await send(other, "One more"))[1]
        cancelled = await client.cancel_task(CancelTaskRequest(id=event.task.id))
        assert cancelled.status.state == TaskState.TASK_STATE_CANCELED
        await eventually(lambda: count('"stopped"') == 1)
        monkeypatch.setattr(executor, "MAX_OPEN_TASKS", 2)
        await send(client, "Wait again")
        await eventually(lambda: count("sleep 300") == 2)
    assert count('"stopped"') == 2


async def test_nothing_is_served_without_the_token(document):
    async with serving(scripted(document)) as url, httpx.AsyncClient() as http:
        for header in (None, "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", b"Bearer \xe9"):
            headers = {"Authorization": header} if header else {}
            card = await http.get(f"{url}.well-known/agent-card.json", headers=headers)
            call = await http.post(url, json={"method": "SendMessage"}, headers=headers)
            assert card.status_code == call.status_code == 401


async def test_a_message_that_cannot_be_used_starts_no_engine(document):
    async with serving(scripted(document)) as url, sdk_client(url) as client:
        assert status_of(await send(client, " ")) == ("rejected", "The message is empty.")
        assert "over 200,000" in status_of(await send(client, "x" * 200_001))[1]
        with_file = request("Look")
        with_file.message.parts.append(new_raw_part(b"\x89PNG"))
        assert "no files" in status_of([each async for each in client.send_message(with_file)])[1]
    assert not document.exists()


def test_the_command_serves_a_model_to_a_client_of_version_0_3(document, provider):
    provider.will("High at noon.")
    command = [Path(sys.executable).with_name("fieldterm"), "serve", "--a2a", "--port", "0"]
    command += ["--doc", document, "--model", "openai/any", "--api-base", provider.base("openai")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            token = server.stderr.readline().removeprefix("Token: ").strip()
            url = re.search(r"http://127\.0\.0\.1:\d+/", server.stderr.readline())[0]
            parts = [{"kind": "text", "text": "When?"}]
            message = {"kind": "message", "messageId": "1", "role": "user", "parts": parts}
            call = {"jsonrpc": "2.0", "id": 1, "method": "message/send"}
            task = httpx.post(
                url,
                json=call | {"params": {"message": message}},
                headers={"Authorization": f"Bearer {token}"},
                timeout=120,
            ).json()["result"]
        finally:
            server.send_signal(signal.SIGINT)
        assert server.stderr.read() == "fieldterm: interrupted\n"
    assert task["status"]["state"] == "completed" and server.returncode == 130
    assert task["artifacts"][0]["parts"] == [{"kind": "text", "text": "High at noon."}]
    assert "When?" in provider.sent


@pytest.mark.parametrize("token", ["", "short", "two long words"])
def test_a_weak_token_is_refused(run, token):
    assert "8 or more" in run("serve", "--a2a", "--token", token).err


def test_a_port_in_use_is_named(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot listen on port {port}" in run("serve", "--a2a", "--port", port).err


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.delitem(sys.modules, "fieldterm.engine.a2a.server")
    monkeypatch.setitem(sys.modules, "a2a.server.agent_execution", None)
    assert "'a2a-sdk[http-server]>=" in run("serve", "--a2a").err
