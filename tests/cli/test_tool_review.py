"""`eval distil --improve-tools`."""

import ast
import json
import subprocess
from pathlib import Path

import pytest

from fieldterm.agent.provenance import mark_box
from fieldterm.agent.providers.models import Models
from fieldterm.engine.protocol import ProposedEdit
from fieldterm.engine.tool_review.reviewer import ToolReviewer, _with_edited_docstring
from fieldterm.errors import FieldtermError
from tests.agent.helpers import AgentHarness
from tests.engine.helpers import BoxDriver
from tests.evals.helpers import step, write_script

TOOL = """@ai_tool(effects=["READ_DOCUMENT"])
def tide(day: str) -> str:
    "The tide on a day."  # é
    return {"2031-05-04": "high"}[day]"""


def test_a_dry_run_saves_a_patch_and_applying_is_one_edit(run, document, tmp_path):
    boxes = BoxDriver(document)
    boxes.run("Tides", TOOL)
    misuse = write_script(tmp_path / "misuse.json", step("tide", day="Sunday"))
    run("ask", "Tide?", "--script", misuse, "--doc", document)
    edit = {"target": "tide", "old": "a day.", "new": "a day, as YYYY-MM-DD.", "reason": "Dates."}
    steps = [edit | {"old": "high"}, edit | {"count": 2}, edit, edit | {"old": "The"}]
    script = write_script(tmp_path / "s.json", *(step("propose_edit", **each) for each in steps))
    review = "eval", "distil", "--improve-tools", "--script", script, "--doc", document

    found = run(*review, "--json").json
    assert (found["calls"], len(found["edits"]), boxes.box("Tides").code) == (1, 1, TOOL)
    folder = Path(found["folder"])
    transcript = json.loads((folder / "transcript.json").read_text())["messages"]
    assert "Sunday" in transcript[1]["user"] and "FAILED" in transcript[1]["user"]
    refusals = " ".join(entry.get("refused", "") for entry in transcript)
    assert "0 times" in refusals and "1 times there, not 2" in refusals and "No more" in refusals
    subprocess.run(["git", "apply", "--check", folder / "changes.patch"], cwd=document, check=True)

    assert "Applied." in run(*review, "--apply", "--mark-reviewed").out
    assert '    """The tide on a day, as YYYY-MM-DD."""  # é\n' in boxes.box("Tides").code
    assert "no calls" in run(*review).out
    assert "needs --improve-tools" in run("eval", "distil", "--apply").err


@pytest.mark.parametrize("text", ['""" ; import os; """', "a \\", 'say "hi"', "One.\n\nTwo."])
def test_an_edit_cannot_leave_the_docstring(text):
    code = "@ai_tool(name='a.b')\ndef f():\n    return 1\n"
    edited = _with_edited_docstring(code, "a_b", ProposedEdit("a.b", "", text, 1, ""))
    function = ast.parse(edited).body[0]
    assert ast.get_docstring(function).strip() == text and len(function.body) == 2
    with pytest.raises(FieldtermError, match="line of its own"):
        _with_edited_docstring("@ai_tool\ndef f(): 1", "f", ProposedEdit("f", "", text, 1, ""))


async def test_calls_that_may_quote_the_archive_need_consent(tmp_path):
    harness = AgentHarness(tmp_path / "doc")
    await harness.box("Tides", TOOL)
    await harness.call("tide", day="Sunday")
    mark_box(harness.folder, harness.document.find("Tides").id)
    reviewer = ToolReviewer(harness.folder, harness.operations.workspace().boxes, 1)
    await harness.close()
    review = await reviewer.review(Models(), may_see_archive=False)
    assert (review.calls, review.withheld) == (0, 1)
