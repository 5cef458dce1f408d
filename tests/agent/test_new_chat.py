"""Starting afresh with /new, and the status of a call that waits for the kernel."""

import asyncio

import pytest

from fieldterm.agent.notes import Notes
from fieldterm.agent.providers.models import Models, Script, ScriptStep
from fieldterm.agent.session import Session
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from tests.agent.helpers import COUNTER, eventually, step


def playing(*steps):
    return Models(script=Script([*steps, ScriptStep(final="Done.")]))


async def test_new_forgets_the_notes_for_good_and_leaves_the_boxes(harness):
    await harness.box("Counter", COUNTER)
    await harness.say("Count", models=playing(step("bump"), step("scratchpad", text="tides")))
    session = harness.chat.session
    assert session.states.notes != Notes()
    session.approvals.saved_decisions["run code"] = True

    result = await harness.say("/clear")
    assert not (result.choices or result.draft or harness.blocks)
    assert not session.approvals.saved_decisions
    assert await harness.command("/count") == "count is 1"
    assert Session(session.host, session.key, lambda: None).states.notes == Notes()
    assert (await harness.command("/branches")).endswith("* A new chat.")

    await harness.command("/branch 1")
    assert ("user", "Count") in harness.blocks and session.states.notes != Notes()


async def test_a_command_of_a_box_keeps_the_name_clear(harness):
    await harness.box("Mine", 'agent_extension().command("clear")(lambda: "Wiped.")')
    assert await harness.command("/clear") == "Wiped."


async def test_a_call_behind_a_long_box_names_it_but_not_its_own_box(harness):
    await harness.do(p.NewBox("Long", "import time\ntime.sleep(600)"))
    await harness.do(p.NewBox("Own", "import time\ntime.sleep(600)"))
    runner, find = harness.operations.runner, harness.document.find
    run = asyncio.create_task(harness.do(p.Run("Long")))
    await eventually(lambda: runner.state(find("Long").id) == "running")
    turn = asyncio.create_task(harness.say("Go", models=playing(step("run_box", box="Own"))))
    await eventually(lambda: runner.blocker_of(p.DOCUMENT_CHAT))
    assert (await harness.do(p.ReadChat())).status.behind == "Long"
    with pytest.raises(FieldtermError, match="A turn is running"):
        await harness.say("/new")

    await harness.do(p.Stop("Long"))
    await eventually(lambda: runner.state(find("Own").id) == "running")
    assert (await harness.do(p.ReadChat())).status.behind == ""
    await harness.do(p.StopTurn())
    await asyncio.gather(run, turn)
