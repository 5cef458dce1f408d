"""A peer as the agent's sub-agent."""

import subprocess
import sys

import pytest

from fieldterm.agent.types import Permissions
from fieldterm.demo import install_demo
from fieldterm.engine.a2a.server import listen, url_of
from fieldterm.settings import save_setting
from tests.agent.a2a.helpers import TOKEN, name_server
from tests.agent.helpers import YES, eventually, step

SECRET = "sk-from-the-clients-shell"


def task(text):
    return step("task", tasks=[{"type": "a2a:boat", "task": text}])


async def test_a_peer_is_listed_asked_and_answered(harness, boat, monkeypatch):
    monkeypatch.setenv("LAB_API_KEY", SECRET)
    assert "a2a:boat" in (await harness.call("task_status"))["types"]
    await harness.play(task(f"ask with {SECRET}"))
    [child] = harness.results[-1]["results"]
    assert child["state"] == "done" and "Which port?" in child["output"]
    assert boat.heard[0][0] == "Your task: ask with [REDACTED]"

    await harness.play(step("task_send", id=child["id"], text="Dover"))
    await eventually(lambda: "High at noon." in str(harness.blocks))
    assert boat.heard[1][1:] == boat.heard[0][1:]
    assert TOKEN not in harness.chat.log.path.read_text()


async def test_nothing_is_sent_without_approval(harness, boat):
    await harness.play(task("tide"), permissions=Permissions())
    assert "use the network" in harness.results[-1]["results"][0]["error"] and boat.heard == []


@pytest.mark.parametrize("consent", ["none", "flag", "setting"])
async def test_archive_text_needs_more_than_yes(harness, boat, archive, consent):
    install_demo(archive)
    if consent == "setting":
        save_setting("allow_remote", ["a2a:boat"])
    permissions = Permissions(yes=True, allow_remote=consent == "flag")
    search = step("chatlog.search", query="midnight")
    await harness.play(search, task("tide"), permissions=permissions)
    assert ("may not go to a2a:boat" in str(harness.results[-1])) == (consent == "none")
    assert len(boat.heard) == (consent != "none")


async def test_a_dead_peer_fails_its_task_and_not_the_turn(harness):
    with listen(0) as closed:
        name_server(url_of(closed))
    result = await harness.play(task("tide"), permissions=YES)
    [child] = harness.results[-1]["results"]
    assert child["state"] == "failed" and "cannot be reached" in child["error"]
    assert result.ending == "done"


def test_the_engine_imports_none_of_these_libraries_until_they_are_used():
    code = "import sys, fieldterm.engine.server, fieldterm.agent.a2a.peer; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"a2a", "authlib", "keyring", "uvicorn"} & set(modules)
