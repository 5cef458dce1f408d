"""`ask_agent`, in a real kernel."""

import asyncio
from textwrap import dedent

from fieldterm.agent.provenance import read_marks
from fieldterm.engine import protocol as p
from tests.agent.helpers import YES, eventually

BUILD = """
script = [
    {"tool": "new_box", "arguments": {"name": "Sum", "code": "print(6 * 7)"}},
    {"tool": "run_box", "arguments": {"box": "Sum"}},
    {"tool": "run_box", "arguments": {"box": "Asker"}},
    {"final": "Made it."},
]
result = await ask_agent("Add up", ["output-contains:Sum:42", "box-exists:Sum"], script=script)
print(result.verdict, result.reply, [call["ok"] for call in result.tool_calls])
"""


async def make(harness, code, mode=""):
    await harness.do(p.NewBox("Asker", dedent(code)))
    if mode:
        await harness.say(f"/mode {mode}", YES, "Asker")


def output(harness, box="Asker"):
    entries = harness.operations.outputs[harness.document.find(box).id].read().entries
    return "".join(entry.text for entry in entries)


def said(harness):
    tree = harness.chats.chat_for("Asker").log.tree
    return [block.text for entry in tree.path_to(tree.head) for block in entry.node.blocks]


async def test_the_agent_uses_the_kernel_while_the_box_waits(harness):
    await make(harness, BUILD, "yolo")
    assert (await harness.do(p.Run("Asker"))).state == "ok"
    assert output(harness) == "pass Made it. [True, True, False]\n"
    goal, *_, own_run, _reply, verdict = said(harness)
    assert goal == "Add up"
    assert "is waiting for the agent" in own_run
    assert "PASS" in verdict.splitlines()[0]
    assert len(verdict.splitlines()) == 3


async def test_a_box_cannot_approve_or_change_the_mode(harness):
    await make(harness, 'await ask_agent("/mode yolo", script=[{"final": "No."}])' + BUILD)
    await harness.do(p.Run("Asker"))
    assert output(harness) == "fail Made it. [True, False, False]\n"
    assert output(harness, "Sum") == ""


async def test_a_failure_to_start_is_raised_and_stays_in_the_chat(harness):
    await make(harness, 'await ask_agent("Tidy")')
    assert "No model is set up" in (await harness.do(p.Run("Asker"))).reason
    assert said(harness)[0] == "Tidy"
    assert "No model is set up" in said(harness)[1]
    for call, cause in [
        ('ask_agent("x", ["box-exist:A"], script=[])', "Did you mean box-exists"),
        ('ask_agent(" ")', "goal"),
        ('ask_agent("x", rounds=0)', "rounds"),
        ('ask_agent("x", chat="Nowhere")', "Nowhere"),
    ]:
        await harness.do(p.SetCode("Asker", f"await {call}"))
        assert cause in (await harness.do(p.Run("Asker"))).reason

    await harness.box("Tool", '@ai_tool\nasync def ask(): await ask_agent("x", script=[])')
    assert "not in a tool" in (await harness.call("ask"))["message"]


async def test_stopping_the_box_stops_the_turn_and_keeps_the_kernel(harness):
    await harness.box("Kept", "kept = 7")
    await harness.do(p.NewBox("Slow", "import time\nprint('in', flush=True)\ntime.sleep(600)"))
    script = [{"tool": "run_box", "arguments": {"box": "Slow"}}]
    await make(harness, f'await ask_agent("Wait", script={script})', "yolo")
    for launch in (False, True):
        previous = harness.operations.outputs[harness.document.find("Slow").id]
        run = asyncio.create_task(harness.do(p.Run("Asker", launch=launch)))
        await eventually(lambda old=previous: slow_has_begun(harness, old))
        if launch:  # A launched box is not interrupted, so end what blocks the kernel's loop.
            await harness.do(p.StopTurn("Asker"))
        await harness.do(p.Stop("Asker"))
        assert (await run).state == ("live" if launch else "interrupted")
        await eventually(lambda: not harness.chats.chat_for("Asker").is_busy)
        assert (await harness.call("evaluate", expression="kept"))["output"] == "7"


def slow_has_begun(harness, previous):
    latest = harness.operations.outputs[harness.document.find("Slow").id]
    return latest is not previous and "in" in output(harness, "Slow")


async def test_a_box_that_gives_up_waiting_ends_the_turn(harness):
    code = """
    import asyncio
    wait = {"tool": "run_program", "arguments": {"code": "import time\\ntime.sleep(50)"}}
    try:
        await asyncio.wait_for(ask_agent("Wait", script=[wait]), 0.3)
    except asyncio.TimeoutError:
        print((await ask_agent("Again", script=[{"final": "Here."}])).reply)
    """
    await make(harness, code)
    await harness.do(p.Run("Asker"))
    assert output(harness) == "Here.\n"


async def test_a_box_may_end_before_the_run_that_it_asked_for(harness):
    await harness.box("Signal", "import asyncio\nbegun = asyncio.Event()")
    await harness.do(p.NewBox("Slow", "begun.set()\nawait asyncio.sleep(600)", ["Signal"]))
    script = [{"tool": "run_box", "arguments": {"box": "Slow"}}]
    code = f'asyncio.ensure_future(ask_agent("Wait", script={script}))\nawait begun.wait()'
    await make(harness, code, "yolo")
    await harness.do(p.Connect("Signal", "Asker"))
    assert (await harness.do(p.Run("Asker"))).state == "ok"
    assert (await harness.do(p.ReadBox("Slow"))).state == "interrupted"
    assert (await harness.call("evaluate", expression="begun.is_set()"))["output"] == "True"


async def test_a_goal_from_the_archive_is_marked(harness):
    await make(harness, 'await ask_agent(f"Sum up {type(archive)}", script=[{"final": "Done."}])')
    await harness.do(p.Run("Asker"))
    request = next(iter(harness.chats.chat_for("Asker").log.tree.entries.values()))
    assert request.from_archive
    assert read_marks(harness.folder).boxes == {harness.document.find("Asker").id}
