"""`run_program`, in the real sandbox."""

import pytest

from fieldterm.agent.providers.models import Models, Script
from fieldterm.agent.tools import programs
from fieldterm.agent.types import CallSummary
from fieldterm.engine import protocol as p
from tests.agent.helpers import ATTENDED, eventually, step


async def test_a_program_calls_tools_which_show_nested(harness):
    code = """
for n in (2, 3):
    progress(f"box {n}")
    new_box(f"Square {n}", f"{n} ** 2")
outputs = [call(box=f"Square {n}")["output"] for call, n in [(run_box, 2), (run_box, 3)]]
check(outputs == ["4", "9"], "wrong squares")
print("checked")
{"outputs": tuple(outputs)}
"""
    report = await harness.play(step("run_program", code=code))
    expected = {"success": True, "value": {"outputs": ["4", "9"]}, "calls": 4}
    assert harness.results == [expected | {"printed": "checked\n"}]
    nested = [CallSummary(name, True) for name in ("new_box", "new_box", "run_box", "run_box")]
    assert report.tool_calls == [CallSummary("run_program", True, nested)]
    assert "… box 2\n✓ new_box" in harness.blocks[1][1]
    assert "edited Square 2, Square 3" in await harness.command("/rewind")


@pytest.mark.parametrize("failing", ["read_box(box='None')", "check(1 > 2, 'No box is')"])
async def test_a_failure_stops_it_even_inside_a_try(harness, failing):
    code = f"try:\n    {failing}\nexcept BaseException:\n    pass\nnew_box(name='After')"
    result = await harness.call("run_program", code=code)
    assert result["success"] is False and "No box is" in result["message"] and not harness.names


async def test_the_raw_form_returns_the_failure(harness):
    code = "[raw('read_box', box='None')['error'], raw(read_box, 'None')['error']]"
    assert (await harness.call("run_program", code=code))["value"] == [True, True]


@pytest.mark.parametrize(
    "code",
    [
        "open('{folder}/AGENTS.md').read()",
        "import pathlib\npathlib.Path('{folder}/made').write_text('x')",
        "import os\nos.environ['HOME']",
        "import subprocess",
        "import socket",
        "archive.chats()",
        "run_program(code='1')",
        "ask_user(question='?')",
        "def f(:",
    ],
)
async def test_it_reaches_nothing_else(harness, code):
    (harness.folder / "AGENTS.md").write_text("Here to be read.")
    result = await harness.call("run_program", code=code.format(folder=harness.folder))
    assert result["success"] is False and not (harness.folder / "made").exists()


async def test_calls_are_limited_to_40_and_at_most_200(harness):
    for asked, allowed in (({}, 40), ({"max_calls": 999}, 200)):
        result = await harness.call("run_program", code="while True: list_boxes()", **asked)
        assert result["calls"] == allowed and f"limit of {allowed} calls" in result["message"]


@pytest.mark.parametrize(
    "code", ["while True: pass", "import time\ntime.sleep(60)", "run_box(box='Spin')"]
)
async def test_time_is_limited_wherever_it_goes(harness, monkeypatch, code):
    monkeypatch.setattr(programs, "MAX_SECONDS", 1)
    await harness.do(p.NewBox("Spin", "while True: pass"))
    result = await harness.call("run_program", code=code, seconds=9999)
    assert "time limit of 1 s" in result["message"]
    assert (await harness.do(p.ReadBox("Spin"))).state not in p.BUSY_STATES


async def test_memory_is_limited(harness):
    code = "held = []\nwhile True: held.append('x' * 10_000_000 + str(len(held)))"
    assert "memory" in (await harness.call("run_program", code=code))["message"].lower()


async def test_its_calls_are_approved_like_any_other(harness):
    await harness.do(p.NewBox("A", "1"))
    script = Script([step("run_program", code="run_box('A')\nrun_box('A')")])
    turn = harness.begin("Go", ATTENDED, Models(script=script))
    await harness.decide("once")
    await harness.decide("no")
    assert [call.ok for call in (await turn).tool_calls[0].calls] == [True, False]


async def test_stopping_the_turn_ends_the_program(harness):
    script = Script([step("run_program", code="progress('going')\nwhile True: pass")])
    turn = harness.begin("Go", models=Models(script=script))
    await eventually(lambda: harness.chat.status.activity == "going")
    await harness.do(p.StopTurn())
    assert (await turn).ending == "stopped" and harness.results[0]["error"]


async def test_a_large_result_is_paged_and_still_a_failure_if_it_failed(harness):
    report = await harness.play(
        step("run_program", code="print('x' * 50_000)\ncheck(False, 'late')")
    )
    assert not report.tool_calls[0].ok
    assert harness.results[0]["pages"] == 5 and harness.results[0]["success"] is False
