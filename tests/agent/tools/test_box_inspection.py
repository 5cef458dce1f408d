"""Tests on tools, and the tools that rename, follow, check and show a box."""

import asyncio
import os
import resource
from contextlib import ExitStack

import pytest

from fieldterm.engine import protocol as p
from fieldterm.engine.tools import inspection
from fieldterm.engine.tools.box_problems import find_problems

TESTED = """
calls = []

@ai_tool(effects=["AGENT_STATE"])
def halve(n: int):
    calls.append(n)
    if n % 2:
        raise ValueError("it is odd")
    return n // 2

@tool_test("halve", {"n": 4})
def right(result):
    assert result.result == 2

@tool_test("halve", {"n": 6})
def wrong(result):
    assert result.result == 2, "not two"

tool_test("halve", {"n": 8}, lambda result: result.result == 2)
tool_test("halve", {"n": 3}, error="odd")
tool_test("halve", {"n": "x"}, error="Bad arguments")
tool_test("halve", {"n": 5}, error="even")
tool_test("halve", {"n": 2}, error="odd")
tool_test("halve", {"n": 0}, lambda result: None)
agent_extension().guard(lambda call: call.arguments.get("n") == 0 and "no zero" or None)
"""


async def test_tests_run_on_request_through_the_schema_and_the_guards(harness):
    await harness.box("Halve", TESTED)
    assert (await harness.call("evaluate", expression="calls"))["output"] == "[]"
    summary, *lines = (await harness.command("/test-tools")).splitlines()
    assert summary == "8 tests, 5 failed."
    assert "".join(line[2] for line in lines) == "✓✗✗✓✓✗✗✗"
    assert "not two" in lines[1]
    assert "no zero" in lines[7]
    assert "no test of other" in await harness.command("/test-tools other")


async def test_output_is_read_from_a_marker(harness):
    await harness.box("Count", "for n in range(100): print('line', n)")
    whole = await harness.call("read_output", box="Count")
    assert len(whole["output"].splitlines()) == 100
    assert (await harness.call("read_output", box="Count", since=whole["marker"]))["output"] == ""
    first = await harness.call("read_output", box="Count", contains="line")
    rest = await harness.call("read_output", box="Count", since=first["marker"])
    assert first["more_lines"] == 40
    assert f"{first['output']}\n{rest['output']}" == whole["output"]
    assert (await harness.call("read_output", box="Count", contains="99"))["output"] == "line 99"
    assert "since=0" in (await harness.call("read_output", box="Count", since=5))["message"]

    await harness.do(
        p.SetCode("Count", "n = iter(range(9999))\n_ = every(0.02, lambda: print(next(n)))")
    )
    await harness.do(p.Run("Count", launch=True))
    arguments = {"box": "Count", "since": rest["marker"], "wait": 60, "limit": 1}
    assert (await harness.call("read_output", contains="25", **arguments))["output"] == "25"
    missed = await harness.call("read_output", box="Count", contains="x", wait=0.1)
    assert (missed["output"], missed.get("timed_out")) == ("", True)


async def test_a_childs_output_arrives_when_the_engine_has_over_1024_open_files(harness):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 2000:
        pytest.skip("needs a limit of 2,000 open files")
    code = "import os\n_ = os.system('seq 30000')"  # This is more than a pipe holds.
    with ExitStack() as files:
        for _ in range(1100):
            files.enter_context(open(os.devnull))
        await asyncio.wait_for(harness.box("Count", code), 60)
    assert (await harness.call("read_output", box="Count", contains="30000"))["output"] == "30000"


async def test_rename_check_list_and_show(harness, monkeypatch):
    await harness.box("Data", "tides = list(range(1000))")
    await harness.do(p.NewBox("Plot", "chart(tides)\nprint(tide)", ["Data"]))
    assert (await harness.call("rename_box", box="Plot", name="Chart"))["name"] == "Chart"
    assert (await harness.call("rename_box", box="Chart", name="Data"))["error"]
    problem = {"line": 2, "column": 7, "severity": "error", "message": "undefined name 'tide'"}
    assert await harness.call("check_box", box="Chart") == {"problems": [problem]}
    assert await harness.call("check_box", box="Chart", code="tides") == {"problems": []}
    assert (await harness.do(p.ReadBox("Chart"))).state == "idle"
    (tides,) = (await harness.call("list_variables", box="Chart"))["variables"]
    assert (tides["name"], tides["type"], tides["box"]) == ("tides", "list", "Data")
    assert len(tides["preview"]) <= 300

    await harness.command("/rewind 1")
    await harness.command("/undo-edits")
    assert harness.names == ["Data", "Plot"]
    await harness.do(p.RenameBox("Plot", "Chart"))

    monkeypatch.setattr(inspection, "APP_WAIT_SECONDS", 0.01)
    assert "No app" in (await harness.call("show_box", box="Chart"))["message"]
    assert "ends at line 2" in (await harness.call("show_box", box="Chart", line=3))["message"]
    offered = {tool.name for tool in harness.chat.session.tools.offered()}
    assert not offered & {"rename_box", "check_box", "list_variables", "show_box", "test_tools"}


@pytest.mark.parametrize(
    ("code", "ancestor", "places"),
    [
        ("import os\nawait ask_agent('x')\n!ls\n%pip list", "", []),
        ("x = (1,\ny = 2", "", [(1, 5)]),
        ("return 1", "", [(1, 1)]),
        ("print('éé', nope)", "", [(1, 13)]),
        ("sin(1)", "from math import *", []),
        ("np, inner", "import numpy as np\ndef f(): inner = 1", [(1, 5)]),
        ("a\0", "", [(1, 1)]),
    ],
)
def test_problems_have_a_line_and_a_column(code, ancestor, places):
    assert [problem[:2] for problem in find_problems(code, [ancestor], [])] == places
