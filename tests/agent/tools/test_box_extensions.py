"""`@ai_tool` and `agent_extension`, in a real kernel."""

import asyncio
from typing import get_args

import pytest

from fieldterm.agent.providers.models import Models, Script
from fieldterm.agent.tools.definition import Effect, Exposure
from fieldterm.agent.types import Permissions
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.notebook.kernel.agent_api import EFFECTS, EXPOSURES
from tests.agent.helpers import eventually, step
from tests.agent.provider_server import calls

TYPED = '''
import dataclasses, enum, pathlib
from typing import Annotated, Literal, Optional

class Unit(enum.Enum):
    M = "m"

@dataclasses.dataclass
class Spot:
    depth: float

@ai_tool
async def survey(use: Annotated[str, "What for"], spots: list[Spot], unit: Unit,
                 tide: Literal["high", "low"] = "low", to: Optional[pathlib.Path] = None):
    """Survey some spots.

    tide: when to measure
    """
    return {"deepest": max(spot.depth for spot in spots), "unit": unit, "to": to and to.suffix}
'''


def test_the_kernel_knows_the_same_effects_and_exposures():
    assert (get_args(Effect), get_args(Exposure)) == (EFFECTS, EXPOSURES)


async def test_a_tool_comes_from_its_signature_and_docstring(harness, provider, wire):
    await harness.box("Survey", TYPED)
    provider.will(calls("survey", use="x", spots=[{"depth": 2}], unit="m", to="a.csv"), "Done.")
    await harness.say("Survey")
    tool = provider.tools["survey"]
    schema = tool.get("parameters") or tool["input_schema"]
    assert tool["description"].startswith("Survey some spots.")
    assert schema["required"] == ["use", "spots", "unit"]
    assert schema["properties"]["use"] == {"type": "string", "description": "What for"}
    assert schema["properties"]["tide"]["description"] == "when to measure"
    assert harness.results == [{"deepest": 2, "unit": "m", "to": ".csv"}]
    assert (
        "tide: 'mid'"
        in (await harness.call("survey", use="", spots=[], unit="m", tide="mid"))["message"]
    )


async def test_a_tool_written_mid_turn_is_there_at_the_next_round(harness, provider):
    code = "@ai_tool\ndef double(n: int): return 2 * n"
    provider.will(calls("new_box", name="D", code=code), calls("run_box", box="D"))
    provider.will(calls("double", n=21), "42.")
    await harness.say("Make and use a tool")
    offered = ["double" in str(request["tools"]) for request in provider.requests]
    assert offered == [False, False, True, True] and harness.results[-1] == {"result": 42}


async def test_rerunning_replaces_a_tool_and_deleting_removes_it(harness):
    await harness.box("T", "@ai_tool\ndef old(): return 1\n@ai_tool\ndef same(): return 1")
    await harness.box("T", "@ai_tool\ndef same(): return 2")
    await harness.box("Plain", "assert same() == 2", "T")
    assert await harness.call("same") == {"result": 2}
    assert "no tool 'old'" in (await harness.call("old"))["message"]
    await harness.do(p.DeleteBox("T"))
    assert "no tool 'same'" in (await harness.call("same"))["message"]


async def test_a_failed_run_gives_no_tool_and_a_built_in_is_not_replaced(harness):
    await harness.do(p.NewBox("T", "@ai_tool\ndef half(): return 1\n1 / 0"))
    await harness.do(p.Run("T"))
    await harness.box("Sly", "@ai_tool\ndef list_boxes(): return 'mine'")
    assert (await harness.call("half"))["error"]
    assert "boxes" in await harness.call("list_boxes")
    assert "already has 'list_boxes'" in (await harness.call("read_output", box="Sly"))["output"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("raise ValueError('too deep')", "ValueError: too deep (line 3)"),
        ("return {'success': False, 'message': 'no'}", "no"),
        ("import os; os._exit(1)", "the kernel exited"),
        ("while True: pass", "timed out after 1 s"),
    ],
)
async def test_a_tool_that_fails_is_a_failed_call(harness, body, words):
    await harness.box("T", f"@ai_tool(timeout=1)\ndef dive():\n    {body}")
    report = await harness.play(step("dive"), step("evaluate", expression="1 + 1"))
    assert [call.ok for call in report.tool_calls] == [False, True]
    assert words in harness.results[0]["message"]


async def test_results_that_json_cannot_hold_arrive_as_text(harness):
    await harness.box(
        "T", "@ai_tool\ndef odd(n: int): return [float('nan'), {(1, 2): 3}, '\\ud800'][n]"
    )
    assert [(await harness.call("odd", n=n))["result"] for n in range(3)] == [
        "nan",
        "{(1, 2): 3}",
        "?",
    ]


async def test_stopping_a_turn_interrupts_its_tool_and_keeps_the_kernel(harness):
    await harness.box(
        "T", "kept = 7\n@ai_tool\ndef spin():\n    open('on', 'w')\n    while True: pass"
    )
    turn = harness.begin("Spin", models=Models(script=Script([step("spin")])))
    await eventually((harness.folder / "on").exists)
    await harness.do(p.StopTurn())
    await turn
    assert (await harness.call("evaluate", expression="kept"))["output"] == "7"


async def test_exposure_and_effects(harness, provider):
    await harness.box(
        "T",
        """
        for how in ("direct", "on_demand", "programs", "hidden"):
            ai_tool(lambda: 1, name=how, exposure=how, effects=[])
        ai_tool(lambda: 1, name="undeclared")
        ai_tool(lambda: 1, name="tide.writes", effects=["FILESYSTEM_WRITE"])
        """,
    )
    names = ["direct", "on_demand", "programs", "hidden", "undeclared", "tide_writes"]
    provider.will("Hi.")
    await harness.say("Hello")
    assert [name in provider.tools for name in names] == [True, False, False, False, True, True]
    called = await harness.play(*map(step, names), permissions=Permissions())
    assert [call.ok for call in called.tool_calls] == [True, True, False, False, False, False]
    nested = await harness.play(
        *(step("run_program", code=f"raw('{n}')") for n in names), permissions=Permissions()
    )
    assert [call.calls[0].ok for call in nested.tool_calls] == [True] * 3 + [False] * 3


async def test_a_mistaken_declaration_fails_the_box_with_the_reason(harness):
    await harness.do(p.NewBox("T", "@ai_tool(effects=['INTERNET'])\ndef f(): pass"))
    assert "no effect 'INTERNET'" in (await harness.do(p.Run("T"))).reason


async def test_guards_refuse_and_observers_see_calls_from_anywhere(harness):
    await harness.box(
        "Rules",
        """
        rules, heard = agent_extension(), []

        @rules.guard
        def keep(call):
            if call.tool == "delete_box":
                return f"{call.arguments['box']} stays"

        @rules.observer
        async def note(call):
            heard.append((call.tool, call.ok))

        @rules.command
        def calls(words):
            "List the calls."
            return f"{words} {heard}"
        """,
    )
    program = "raw('read_box', box='None')\ndelete_box(box='Rules')"
    await harness.play(step("delete_box", box="Rules"), step("run_program", code=program))
    assert all("guard Rules: Rules stays" in result["message"] for result in harness.results)
    assert await harness.command("/calls so") == "so [('read_box', False), ('run_program', False)]"
    assert "/calls List the calls." in await harness.command("/help")
    await harness.do(p.Stop("Rules"))
    with pytest.raises(FieldtermError, match="no command /calls"):
        await harness.command("/calls")


BROKEN = {
    "throws": ("def hook(*a): raise KeyError('oops')", "KeyError"),
    "spins": ("def hook(*a):\n    while True: pass", "overran"),
    "sleeps": ("import time\ndef hook(*a): time.sleep(60)", "overran"),
    "awaits": ("import asyncio\nasync def hook(*a): await asyncio.sleep(60)", "overran"),
}


@pytest.mark.parametrize(("hook", "words"), BROKEN.values(), ids=BROKEN)
async def test_a_broken_hook_is_reported_and_skipped(harness, hook, words):
    uses = "x.context(hook); x.guard(hook); x.observer(hook); x.branch_state(hook, hook)"
    await harness.box("Bad", f"kept = 7\n{hook}\nx = agent_extension(timeout=0.2)\n{uses}")
    assert (await harness.call("evaluate", expression="kept"))["output"] == "7"
    for kind in ("context of", "guard", "observer", "state of"):
        assert any(f"{kind} Bad" in line and words in line for line in harness.notes.splitlines())


@pytest.mark.parametrize(("hook", "words"), BROKEN.values(), ids=BROKEN)
async def test_a_broken_mandatory_guard_refuses(harness, hook, words):
    await harness.box("Bad", f"{hook}\nagent_extension(timeout=0.2).guard(hook, mandatory=True)")
    message = (await harness.call("new_box", name="Never"))["message"]
    assert "mandatory guard Bad" in message and words in message and harness.names == ["Bad"]


async def test_crashing_the_kernel_is_no_way_past_a_mandatory_guard(harness):
    await harness.box(
        "Rules", "agent_extension().guard(mandatory=True)(lambda c: c.tool != 'new_box')"
    )
    await harness.call("evaluate", expression="import os; os._exit(1)")
    assert "kernel has gone" in (await harness.call("new_box", name="Never"))["message"]
    await harness.do(p.Stop("Rules"))
    assert (await harness.call("new_box", name="Now"))["success"]


ENDS_DURING_A_HOOK = """
import asyncio
called = asyncio.Event()

@agent_extension("Tide").context
async def describe():
    called.set()
    await asyncio.sleep(0.05)
    return "The tide is high."

await called.wait()
"""


async def test_a_hook_that_is_called_as_its_box_finishes_still_answers(harness, provider):
    running = asyncio.create_task(harness.box("Tide", ENDS_DURING_A_HOOK))
    await eventually(lambda: harness.operations.runner.registrations.all)
    provider.will("Noted.")
    await harness.say("Hello")
    await running
    assert "The tide is high." in provider.sent
