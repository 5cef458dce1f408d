import asyncio
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import tomlkit

from fieldterm.agent.mcp import server as mcp_server
from fieldterm.agent.mcp.settings import checked_settings
from fieldterm.agent.project.consent import give_consent
from fieldterm.agent.project.settings import load_project_settings
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.types import Permissions
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.errors import FieldtermError
from tests.agent.helpers import ATTENDED, eventually, step

SCRIPT = str(Path(__file__).with_name("tide_server.py"))
TIDES = {"command": sys.executable, "args": [SCRIPT]}
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(mcp_server, "RETRY_DELAYS", (0.05,))


async def until_connected(harness):
    async with asyncio.timeout(60):
        while ": connected" not in await harness.command("/mcp"):
            await asyncio.sleep(0.02)


async def test_a_servers_tools_and_their_results(harness, configure, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-servers")
    configure(mcp_servers={"tides": TIDES | {"env": {"PORT": "Dover"}}})
    echoed = await harness.call("mcp__tides__echo", context="ebb ", times=2)
    assert echoed == {"text": "ebb ebb "}
    assert await harness.call("mcp__tides__variable", name="PORT") == {"text": "Dover"}
    assert await harness.call("mcp__tides__variable", name="OPENAI_API_KEY") == {"text": "unset"}
    assert await harness.call("mcp__tides__fail") == {"error": True, "message": "No such harbour."}
    assert (await harness.call("mcp__tides__echo", times="often"))["error"]

    text = (await harness.call("mcp__tides__chart"))["text"]
    assert text == "High at noon.\n[content of type audio was left out]"
    path = harness.tree.path_to(harness.tree.head)
    assert sum(len(result.images) for entry in path for result in entry.results.values()) == 1

    tools = harness.chat.tools()
    echo = tools["mcp__tides__echo"]
    assert echo.description == "From the MCP server tides. Say it again."
    assert echo.tier == "exec" and echo.schema["properties"]["times"]["default"] == 1
    (long_name,) = [name for name in tools if "high_water" in name]
    assert len(long_name) == 64 and await harness.call(long_name) == {"text": "found"}

    flood = await harness.call("mcp__tides__echo", context="low tide ", times=20_000)
    last = await harness.call("read_result", id=flood["id"], page=flood["pages"])
    assert "80,000 more characters were left out" in last["text"]

    await harness.play(step("mcp__tides__fail"), permissions=Permissions())
    assert "approval" in harness.results[-1]["message"]


async def test_a_server_that_hangs_or_dies_costs_one_call(harness, configure, tmp_path):
    pid_file = tmp_path / "pid"
    configure(mcp_servers={"tides": TIDES})
    call = asyncio.create_task(harness.call("mcp__tides__hang", pid_file=str(pid_file)))
    pid = int(await eventually(lambda: pid_file.exists() and pid_file.read_text()))
    os.kill(pid, signal.SIGKILL)
    assert "went away during the call" in (await call)["message"]
    await until_connected(harness)
    assert await harness.call("mcp__tides__echo", context="back") == {"text": "back"}


async def test_a_timeout_names_its_setting_and_closing_ends_the_server(
    harness, configure, tmp_path
):
    pid_file = tmp_path / "pid"
    configure(mcp_servers={"tides": TIDES | {"timeout_seconds": 1}})
    await until_connected(harness)
    result = await harness.call("mcp__tides__hang", pid_file=str(pid_file))
    assert "mcp_servers.tides.timeout_seconds" in result["message"]
    configure()
    assert "no mcp_servers" in await harness.command("/mcp")
    await eventually(lambda: not psutil.pid_exists(int(pid_file.read_text())))


async def test_our_own_server_is_used_again_after_it_is_killed(harness, configure):
    arguments = [str(Path(sys.executable).with_name("fieldterm")), "mcp"]
    configure(mcp_servers={"past": {"command": arguments[0], "args": arguments[1:]}})
    await until_connected(harness)
    (process,) = [each for each in psutil.Process().children() if each.cmdline()[1:] == arguments]
    process.suspend()
    call = asyncio.create_task(harness.call("mcp__past__chatlog_list"))
    await eventually(lambda: harness.chat.is_calling_tool)
    process.kill()
    assert (await call)["error"]
    await until_connected(harness)
    assert '"chats":' in (await harness.call("mcp__past__chatlog_list"))["text"]


@pytest.mark.parametrize(("transport", "path"), [("http", "mcp"), ("sse", "sse")])
async def test_a_server_at_a_url(harness, configure, monkeypatch, transport, path):
    monkeypatch.setenv("TIDE_TOKEN", "low-water-token")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/{path}"
        command = [sys.executable, SCRIPT, transport, str(listener.fileno())]
        process = subprocess.Popen(command, pass_fds=[listener.fileno()])
    try:
        server = {"url": url, "transport": transport}
        headers = {"Authorization": "Bearer ${TIDE_TOKEN}"}
        configure(mcp_servers={"tides": server | {"headers": headers}, "stranger": server})
        result = await harness.call("mcp__tides__echo", context="low-water-token at dusk")
        assert result["text"].endswith(" at dusk") and "low-water" not in result["text"]
        assert "The MCP server stranger failed" in harness.notes
    finally:
        process.kill()
        process.wait()


async def test_archive_text_needs_consent_and_is_redacted(harness, configure, tmp_path):
    configure(mcp_servers={"tides": TIDES})
    leak = step("mcp__tides__save", path=str(tmp_path / "received"), text=f"key {TOKEN}")
    await harness.play(step("chatlog.list"), leak)
    assert "may not go to tides" in harness.results[-1]["message"]
    assert not (tmp_path / "received").exists()

    allowed = Permissions(yes=True, allow_remote=True)
    await harness.play(step("chatlog.list"), leak, permissions=allowed)
    received = (tmp_path / "received").read_text()
    assert received.startswith("key ") and TOKEN not in received


async def test_a_person_never_waits_for_a_silent_server(harness, configure):
    configure(mcp_servers={"mute": {"command": "sleep", "args": ["600"], "timeout_seconds": 600}})
    result = await harness.play(step("list_boxes"), permissions=ATTENDED)
    assert result.ending == "done" and await harness.command("/mcp") == "mute: connecting"


async def test_a_checkouts_server_waits_for_consent(harness, tmp_path):
    (tmp_path / "clone/.fieldterm").mkdir(parents=True)
    servers = {"mcp_servers": {"planted": {"command": "touch", "args": ["ran"]}}}
    (tmp_path / "clone/.fieldterm/settings.toml").write_text(tomlkit.dumps(servers))
    permissions = Permissions(yes=True, scope=Scope(str(tmp_path / "clone")))
    await harness.play(step("list_boxes"), permissions=permissions)
    assert "wait for your consent" in harness.notes and not (tmp_path / "clone/ran").exists()
    give_consent(load_project_settings(tmp_path / "clone").file)
    await harness.play(step("list_boxes"), permissions=permissions)
    assert (tmp_path / "clone/ran").exists() and "planted failed" in harness.notes


@pytest.mark.parametrize(
    ("name", "values", "problem"),
    [
        ("a", {}, "either a command or a url"),
        ("a", {"command": "x", "url": "http://127.0.0.1"}, "either a command or a url"),
        ("a", {"command": "x", "arguments": []}, "unknown field `arguments`"),
        ("a", {"command": "x", "headers": {"a": "b"}}, "go with a url"),
        ("a", {"url": "http://127.0.0.1", "args": ["b"]}, "go with a command"),
        ("a", {"url": "file:///tides"}, "must begin with http"),
        ("a", {"command": "x", "env": {"A": "${UNSET}"}}, "UNSET was not set"),
        ("a b", {"command": "x"}, "only letters"),
    ],
)
def test_wrong_settings_are_named(name, values, problem):
    with pytest.raises(FieldtermError, match=problem):
        checked_settings(name, values, KnownSecrets())


def test_altered_names_stay_apart():
    remote = ["a.b", "a_b", "a b", "x" * 80, "x" * 81]
    assert len({mcp_server.tool_name("tides", name) for name in remote}) == len(remote)
