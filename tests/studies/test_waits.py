import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from fieldterm.agent.providers.models import Model, Models
from fieldterm.agent.types import Permissions
from fieldterm.chatlog.sources.own import records as r
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.notebook.locations import waits_path
from fieldterm.provider_keys import save_key
from tests.agent.helpers import KEY, NAMES, AgentHarness, eventually
from tests.agent.provider_server import ModelReply, calls
from tests.engine.helpers import BoxDriver, is_alive, wait_until
from tests.studies.helpers import TIDES, add_tides_box, read_stage

AWAIT = calls("await_builds", attempts=["tides.slow"])


async def start_waiting(harness, call=AWAIT, code=TIDES):
    await add_tides_box(harness, code)
    await harness.do(p.StartBuild("tides.slow"))
    harness.provider.will(call)
    assert (await harness.say("sound it")).ending == "awaiting"


async def finish_build(harness):
    (harness.folder / "go").touch()
    await harness.do(p.WaitForBuilds(["tides.slow"]))


async def test_no_request_is_made_until_the_build_ends(harness, provider):
    await start_waiting(harness)
    assert len(provider.requests) == 1 and not harness.chat.is_busy
    provider.will("It is deep.")
    await finish_build(harness)
    await eventually(
        lambda: harness.blocks[-1] == ("reply", "It is deep.") and not harness.chat.is_busy
    )
    assert len(provider.requests) == 2 and not provider.unpaired
    told = provider.requests[-1]["messages"][-1]["content"]
    assert "tides.slow.1: succeeded" in told and '"result":"deep"' in told
    assert [kind for kind, _ in harness.blocks] == ["user", "tool", "status", "context", "reply"]
    assert harness.tree.awaited is None and not waits_path(harness.folder).exists()


async def test_the_deadline_wakes_it_and_the_build_goes_on(harness, provider):
    provider.otherwise = lambda body: ModelReply("Not yet.")
    await start_waiting(harness, calls("await_builds", attempts=["tides.slow"], seconds=0.05))
    await eventually(lambda: harness.blocks[-1] == ("reply", "Not yet."))
    assert "The deadline has passed" in provider.sent and "tides.slow.1: running" in provider.sent


@pytest.mark.parametrize("command", ["/stop-waiting", "/rewind"])
async def test_a_wait_can_be_cancelled_but_not_its_builds(harness, provider, command):
    await start_waiting(harness)
    assert "no longer waits" in await harness.command(command)
    assert (await read_stage(harness, "tides.slow")).state == "running"
    await finish_build(harness)
    provider.will("Hello.")
    await harness.say("hello")
    assert len(provider.requests) == 2 and "context" not in dict(harness.blocks)
    with pytest.raises(FieldtermError, match="not waiting"):
        await harness.command("/stop-waiting")


async def test_a_message_during_a_wait_is_answered_before_the_chat_resumes(harness, provider):
    await start_waiting(harness)
    provider.will(ModelReply("Soon.", wait=(release := threading.Event())), "Done.")
    talking = harness.begin("how long?")
    await eventually(lambda: len(provider.requests) == 2)
    await finish_build(harness)
    release.set()
    assert (await talking).reply == "Soon."
    await eventually(lambda: harness.blocks[-1] == ("reply", "Done."))


async def test_awaiting_what_has_ended_does_not_end_the_turn(harness, provider):
    await add_tides_box(harness)
    await harness.do(p.StartBuild("tides.slow"))
    await finish_build(harness)
    provider.will(AWAIT, "Already done.")
    assert (await harness.say("go")).ending == "done" and "deep" in provider.sent


async def test_what_may_be_archive_text_is_left_for_a_tool_to_fetch(harness, provider):
    await start_waiting(harness, code=f"{TIDES}\narchive")
    provider.will("Fine.")
    await finish_build(harness)
    await eventually(lambda: harness.blocks[-1] == ("reply", "Fine."))
    assert "succeeded" in provider.sent and "deep" not in provider.sent


async def test_a_copied_document_brings_no_model_with_its_wait(harness, provider, tmp_path):
    await start_waiting(harness)
    other = AgentHarness(shutil.copytree(harness.folder, tmp_path / "copy"), provider)
    await eventually(lambda: other.blocks[-1][0] == "context")
    assert "interrupted" in other.blocks[-1][1] and len(provider.requests) == 1
    await other.close()


@pytest.mark.parametrize("guard", ["", "agent_extension().guard(lambda call: None)"])
async def test_yes_is_dropped_in_a_later_engine_if_there_was_a_guard(harness, provider, guard):
    await start_waiting(harness, code=TIDES + guard)
    await harness.close()
    provider.will(calls("run_box", box="Tides"), "Done.")
    later = AgentHarness(harness.folder, provider)
    await eventually(lambda: later.blocks[-1] == ("reply", "Done."))
    assert ("needs a person's approval" in provider.sent) == bool(guard)
    await later.close()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_later_engine_resumes_the_chat(document, provider, ending):
    boxes, model = BoxDriver(document), Model(NAMES["openai"], provider.base("openai"), KEY)
    save_key(model.destination, KEY)
    (document / "readings.txt").write_text("1")
    boxes.run("Tides", TIDES)
    boxes(p.StartBuild("tides.slow"))
    provider.will(AWAIT, "It was cut off.")
    boxes(p.Say("sound it", models=Models(model), permissions=Permissions(yes=True)))
    os.kill(boxes.pid, ending)
    wait_until(lambda: not is_alive(boxes.pid))
    assert KEY not in waits_path(document).read_text()
    looking = BoxDriver(document, read_only=True)
    assert not any(isinstance(line, r.Wake) for line in looking(p.ReadChat()).lines)
    BoxDriver(document)
    wait_until(lambda: len(provider.requests) == 2)
    assert "tides.slow.1: interrupted" in provider.sent and provider.keys[-1] == provider.keys[0]


def test_line_mode_follows_the_wait_to_its_reply(document, provider):
    boxes = BoxDriver(document)
    (document / "readings.txt").write_text("1")
    boxes.run("Tides", TIDES)
    boxes(p.StartBuild("tides.slow"))
    provider.will(AWAIT, "It is deep.")
    command = [Path(sys.executable).with_name("fieldterm"), "chat", "--doc", document]
    command += ["--model", NAMES["openai"], "--api-base", provider.base("openai")]
    chat = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    chat.stdin.write("sound it\n")
    chat.stdin.flush()
    wait_until(lambda: boxes(p.ReadChat(after=-1)).status.awaiting)
    (document / "go").touch()
    assert chat.communicate(timeout=60)[0] == "It is deep.\n"
