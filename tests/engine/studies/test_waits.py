import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from fieldterm.agent.providers.models import Model, Models
from fieldterm.agent.reports import Leave
from fieldterm.chatlog.sources.own import records as r
from fieldterm.engine import protocol as p
from fieldterm.engine.address import waits_path
from fieldterm.errors import FieldtermError
from fieldterm.provider_keys import save_key
from tests.agent.driving import KEY, NAMES, Desk, eventually
from tests.agent.provider_server import Says, calls
from tests.engine.driving import Boxes, is_alive, until
from tests.engine.studies.driving import TIDES, stage, tides

AWAIT = calls("await_builds", attempts=["tides.slow"])


async def waiting(desk, call=AWAIT, code=TIDES):
    await tides(desk, code)
    await desk.do(p.StartBuild("tides.slow"))
    desk.provider.will(call)
    assert (await desk.say("sound it")).ending == "awaiting"


async def finish(desk):
    (desk.folder / "go").touch()
    await desk.do(p.WaitForBuilds(["tides.slow"]))


async def test_no_request_is_made_until_the_build_ends(desk, provider):
    await waiting(desk)
    assert len(provider.requests) == 1 and not desk.chat.is_busy
    provider.will("It is deep.")
    await finish(desk)
    await eventually(lambda: desk.blocks[-1] == ("reply", "It is deep.") and not desk.chat.is_busy)
    assert len(provider.requests) == 2 and not provider.unpaired
    told = provider.requests[-1]["messages"][-1]["content"]
    assert "tides.slow.1: succeeded" in told and '"result":"deep"' in told
    assert [kind for kind, _ in desk.blocks] == ["user", "tool", "status", "context", "reply"]
    assert desk.tree.awaited is None and not waits_path(desk.folder).exists()


async def test_the_deadline_wakes_it_and_the_build_goes_on(desk, provider):
    provider.otherwise = lambda body: Says("Not yet.")
    await waiting(desk, calls("await_builds", attempts=["tides.slow"], seconds=0.05))
    await eventually(lambda: desk.blocks[-1] == ("reply", "Not yet."))
    assert "The deadline has passed" in provider.sent and "tides.slow.1: running" in provider.sent


@pytest.mark.parametrize("command", ["/stop-waiting", "/rewind"])
async def test_a_wait_can_be_cancelled_but_not_its_builds(desk, provider, command):
    await waiting(desk)
    assert "no longer waits" in await desk.command(command)
    assert (await stage(desk, "tides.slow")).state == "running"
    await finish(desk)
    provider.will("Hello.")
    await desk.say("hello")
    assert len(provider.requests) == 2 and "context" not in dict(desk.blocks)
    with pytest.raises(FieldtermError, match="not waiting"):
        await desk.command("/stop-waiting")


async def test_a_message_keeps_the_wait_whose_turn_comes_after(desk, provider):
    await waiting(desk)
    provider.will(Says("Soon.", wait=(release := threading.Event())), "Done.")
    talking = desk.begin("how long?")
    await eventually(lambda: len(provider.requests) == 2)
    await finish(desk)
    release.set()
    assert (await talking).reply == "Soon."
    await eventually(lambda: desk.blocks[-1] == ("reply", "Done."))


async def test_awaiting_what_has_ended_does_not_end_the_turn(desk, provider):
    await tides(desk)
    await desk.do(p.StartBuild("tides.slow"))
    await finish(desk)
    provider.will(AWAIT, "Already done.")
    assert (await desk.say("go")).ending == "done" and "deep" in provider.sent


async def test_what_may_be_archive_text_is_left_for_a_tool_to_fetch(desk, provider):
    await waiting(desk, code=f"{TIDES}\narchive")
    provider.will("Fine.")
    await finish(desk)
    await eventually(lambda: desk.blocks[-1] == ("reply", "Fine."))
    assert "succeeded" in provider.sent and "deep" not in provider.sent


async def test_a_copied_document_brings_no_model_with_its_wait(desk, provider, tmp_path):
    await waiting(desk)
    other = Desk(shutil.copytree(desk.folder, tmp_path / "copy"), provider)
    await eventually(lambda: other.blocks[-1][0] == "context")
    assert "interrupted" in other.blocks[-1][1] and len(provider.requests) == 1
    await other.close()


@pytest.mark.parametrize("guard", ["", "agent_extension().guard(lambda call: None)"])
async def test_a_blanket_yes_does_not_outlive_the_guards(desk, provider, guard):
    await waiting(desk, code=TIDES + guard)
    await desk.close()
    provider.will(calls("run_box", box="Tides"), "Done.")
    later = Desk(desk.folder, provider)
    await eventually(lambda: later.blocks[-1] == ("reply", "Done."))
    assert ("needs a person's approval" in provider.sent) == bool(guard)
    await later.close()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_later_engine_resumes_the_chat(document, provider, ending):
    boxes, model = Boxes(document), Model(NAMES["openai"], provider.base("openai"), KEY)
    save_key(model.place, KEY)
    (document / "readings.txt").write_text("1")
    boxes.run("Tides", TIDES)
    boxes(p.StartBuild("tides.slow"))
    provider.will(AWAIT, "It was cut off.")
    boxes(p.Say("sound it", models=Models(model), leave=Leave(yes=True)))
    os.kill(boxes.pid, ending)
    until(lambda: not is_alive(boxes.pid))
    assert KEY not in waits_path(document).read_text()
    looking = Boxes(document, read_only=True)
    assert not any(isinstance(line, r.Wake) for line in looking(p.ReadChat()).lines)
    Boxes(document)
    until(lambda: len(provider.requests) == 2)
    assert "tides.slow.1: interrupted" in provider.sent and provider.keys[-1] == provider.keys[0]


def test_line_mode_follows_the_wait_to_its_reply(document, provider):
    boxes = Boxes(document)
    (document / "readings.txt").write_text("1")
    boxes.run("Tides", TIDES)
    boxes(p.StartBuild("tides.slow"))
    provider.will(AWAIT, "It is deep.")
    command = [Path(sys.executable).with_name("fieldterm"), "chat", "--doc", document]
    command += ["--model", NAMES["openai"], "--api-base", provider.base("openai")]
    chat = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    chat.stdin.write("sound it\n")
    chat.stdin.flush()
    until(lambda: boxes(p.ReadChat(after=-1)).standing.awaiting)
    (document / "go").touch()
    assert chat.communicate(timeout=60)[0] == "It is deep.\n"
