"""The built-in tools, and approvals."""

import asyncio
import json
from pathlib import Path

import pytest

from fieldterm.agent.providers.models import Models, Script, ScriptStep
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.tools.definition import wire_name
from fieldterm.agent.tools.reserved import RESERVED_TOOL_NAMES
from fieldterm.agent.types import Permissions
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.settings import settings_path
from tests.agent.helpers import ATTENDED, eventually, step
from tests.agent.provider_server import calls


async def test_boxes_are_made_wired_edited_and_deleted(harness):
    report = await harness.play(
        step("new_box", name="A", code="x = 1"),
        step("new_box", name="B", code="print(x + 1)", parent="${new_box.id}"),
        step("patch_box", box="A", old="1", new="41"),
        step("run_box", box="B"),
        step("disconnect_boxes", parent="A", child="B"),
        step("connect_boxes", parent="B", child="A"),
        step("set_box", box="A", code="pass"),
        step("delete_box", box="B"),
        step("list_boxes"),
        ScriptStep(final="It printed ${run_box.output}."),
    )
    assert all(call.ok for call in report.tool_calls) and report.reply == "It printed 42."
    assert [(box["name"], box["revision"]) for box in harness.results[-1]["boxes"]] == [("A", 3)]
    assert {line.who for line in harness.document.history} == {"agent"}


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("def f(:", "SyntaxError"),
        ("import os; os._exit(3)", "exited with code 3"),
        ("raise SystemExit(2)", "SystemExit"),
        ("while True: pass", "timed out"),
    ],
)
async def test_a_failed_run_is_never_a_success(harness, code, words):
    await harness.box("Warm", "")
    await harness.do(p.NewBox("Bad", code))
    await harness.do(p.NewBox("Child", "print('fine')", ["Bad"]))
    report = await harness.play(*(step("run_box", box=box, timeout=2) for box in ("Bad", "Child")))
    assert [call.ok for call in report.tool_calls] == [False, False]
    assert all(words in result["message"] for result in harness.results)


async def test_launch_and_stop(harness):
    await harness.do(p.NewBox("Tick", "every(0.01, lambda: print('tick'))"))
    assert (await harness.call("launch_box", box="Tick"))["state"] == "live"
    assert (await harness.call("stop_box", box="Tick"))["state"] == "stopped"
    assert "tick" in (await harness.call("read_output", box="Tick"))["output"]


@pytest.mark.parametrize(
    "edit",
    [
        step("set_box", box="A", code="agent's", revision=1),
        step("patch_box", box="A", old="x", new="y", revision=1),
        step("delete_box", box="A", revision=1),
    ],
)
async def test_a_conflict_writes_nothing(harness, edit):
    await harness.do(p.NewBox("A", "x = 1"))
    (harness.folder / "boxes" / "a.py").write_text("x = 'from an editor'")
    await harness.play(edit)
    assert "Conflict" in harness.results[-1]["message"]
    assert (
        harness.code("A") == "x = 'from an editor'" and not (harness.folder / "conflicts").exists()
    )


async def test_with_no_revision_the_one_that_the_turn_read_stands_in(harness):
    await harness.do(p.NewBox("A", "x = 1"))
    steps = step("read_box", box="A"), step("run_box", box="A"), step("set_box", box="A", code="")
    turn = harness.begin("Edit", ATTENDED, Models(script=Script(list(steps))))
    await eventually(lambda: harness.chat.status.approval)
    await harness.do(p.SetCode("A", "x = 2"))
    await harness.decide("once")
    assert not (await turn).tool_calls[-1].ok and harness.code("A") == "x = 2"


async def test_a_patch_must_match_once(harness):
    await harness.do(p.NewBox("A", "a = a"))
    assert "2 times" in (await harness.call("patch_box", box="A", old="a", new="b"))["message"]


async def test_evaluate_sees_the_boxes_and_keeps_nothing(harness):
    await harness.box("A", "depth = 21")
    assert (await harness.call("evaluate", expression="depth = depth * 2\ndepth"))["output"] == "42"
    assert (await harness.call("evaluate", expression="depth", box="A"))["output"] == "21"
    failed = await harness.call("evaluate", expression="nothing")
    assert failed["success"] is False and "NameError" in failed["message"]
    harness.operations.outputs.save()
    assert len(list((harness.folder / "outputs").iterdir())) == 1


async def test_look_up_describes_names_without_running_anything(harness):
    await harness.do(p.NewBox("A", "open('ran', 'w')\ndef tide(hour: int):\n    'Its height.'"))
    assert "tide(hour: int)" in (await harness.call("look_up", symbol="tide"))["doc"]
    assert "loads" in (await harness.call("look_up", symbol="json"))["members"]
    assert (await harness.call("look_up", symbol="open('ran', 'w')"))["error"]
    assert (await harness.call("look_up", symbol="no_such_thing"))["error"]
    assert not (harness.folder / "ran").exists()


async def test_guides_are_written_found_and_read_inside_the_document(harness):
    await harness.call("write_guide", name="style", text="Use metres.\n")
    await harness.call("write_guide", name="style", text="fathoms", old="metres")
    assert (await harness.call("list_guides", query="FATHOM"))["matches"] == [
        "guides/style.md:1: Use fathoms."
    ]
    assert (await harness.call("read_guide", name="style"))["text"] == "Use fathoms.\n"
    assert (await harness.call("write_guide", name="../AGENTS", text="x"))["error"]
    assert (await harness.call("read_guide", name="../doc/guides/style.md"))["error"]


async def test_scratchpad_and_checklist_are_shown_at_the_next_turn(harness, provider):
    await harness.call("scratchpad", text="The datum is 2 m.")
    await harness.call("checklist", items=["Measure", "Chart"], done=["Measure"])
    assert (await harness.call("checklist", done=["Sing"]))["error"]
    provider.will("Noted.")
    await harness.say("Where were we?")
    last = provider.requests[-1]["messages"][-1]["content"]
    assert "The datum is 2 m." in last and "- [x] Measure\n- [ ] Chart" in last


async def test_a_tool_on_demand_is_sent_once_it_is_described(harness, provider):
    provider.will(calls("describe_tools"), calls("describe_tools", names=["write_guide"]), "Ok.")
    await harness.say("What else is there?")
    sent = [{tool["function"]["name"] for tool in r["tools"]} for r in provider.requests]
    assert ["write_guide" in names for names in sent] == [False, False, True]
    assert harness.results[1]["tools"][0]["effects"] == ["MUTATE_DOCUMENT"]


async def test_a_large_result_is_stored_whole_and_read_in_pages(harness):
    await harness.box("Big", "print(*range(9000))")
    first = await harness.call("read_output", box="Big")
    pages = [
        await harness.call("read_result", id=first["id"], page=n + 1) for n in range(first["pages"])
    ]
    assert first["pages"] > 3 and pages[0]["text"] == first["text"]
    whole = json.loads("".join(page["text"] for page in pages))
    assert whole["output"] == " ".join(map(str, range(9000)))
    assert (await harness.call("read_result", id="../fieldterm.json"))["error"]


async def test_a_script_resumes_and_a_missing_reference_ends_it(harness):
    steps = [ScriptStep(final="One."), step("read_box", box="${new_box.id}")]
    models = Models(script=Script(steps))
    assert (await harness.say("First", models=models)).reply == "One."
    assert "has not called new_box" in (await harness.say("Second", models=models)).problem


TOUCH = "open('touched', 'a').write('x')"


def touches(harness):
    path = harness.folder / "touched"
    return len(path.read_text()) if path.exists() else 0


async def test_headless_runs_no_code_without_yes(harness):
    await harness.do(p.NewBox("T", TOUCH))
    running = [step(name, box="T") for name in ("run_box", "launch_box")]
    running += [step("evaluate", expression=TOUCH), step("run_program", code="run_box('T')")]
    report = await harness.play(*running, step("read_box", box="T"), permissions=Permissions())
    assert [call.ok for call in report.tool_calls] == [False] * 4 + [True]
    assert all("--yes" in result["message"] for result in harness.results[:4]) and not touches(
        harness
    )


@pytest.mark.parametrize(
    ("answers", "ran"), [(["once", "no", "once"], 2), (["chat"], 3), (["never"], 0)]
)
async def test_a_person_approves_once_for_the_chat_or_never(harness, answers, ran):
    await harness.do(p.NewBox("Above", "hidden = 1"))
    await harness.do(p.NewBox("T", TOUCH, ["Above"]))
    turn = harness.begin("Run", ATTENDED, Models(script=Script([step("run_box", box="T")] * 3)))
    for answer in answers:
        approval = await harness.decide(answer)
    await turn
    assert TOUCH in approval.detail and "hidden = 1" in approval.detail
    assert touches(harness) == ran
    elsewhere = await harness.play(step("run_box", box="T"), permissions=Permissions(), box="T")
    assert not elsewhere.tool_calls[0].ok
    with pytest.raises(FieldtermError, match="no longer open"):
        await harness.do(p.Approve(approval.id, "once"))


async def test_never_beats_yes_until_it_is_reset(harness):
    await harness.do(p.NewBox("T", TOUCH))
    turn = harness.begin("Run", ATTENDED, Models(script=Script([step("run_box", box="T")])))
    await harness.decide("never")
    await turn
    assert "never run code" in (await harness.call("run_box", box="T"))["message"]
    await harness.command("/approvals reset")
    assert (await harness.call("run_box", box="T"))["success"]


async def test_stopping_withdraws_an_open_question(harness):
    await harness.do(p.NewBox("T", TOUCH))
    turn = harness.begin("Run", ATTENDED, Models(script=Script([step("run_box", box="T")])))
    await eventually(lambda: harness.chat.status.approval)
    await harness.do(p.StopTurn())
    assert (await turn).ending == "stopped"
    assert not harness.chat.status.approval and not touches(harness) and harness.results[0]["error"]


async def test_the_settings_say_what_needs_approval(harness):
    settings_path().parent.mkdir(parents=True)
    settings_path().write_text('ask_before = ["network"]')
    await harness.box("Net", "@ai_tool(effects=['NETWORK'])\ndef fetch(): return 1")
    report = await harness.play(
        step("evaluate", expression="1"), step("fetch"), permissions=Permissions()
    )
    assert [call.ok for call in report.tool_calls] == [True, False]


async def test_an_edit_can_be_undone_if_the_turn_is_stopped_just_after_it(harness, monkeypatch):
    await harness.do(p.NewBox("A", "x = 1"))
    with monkeypatch.context() as patch:
        patch.setattr(harness.operations, "after_edit", asyncio.Event().wait)
        script = Script([step("set_box", box="A", code="x = 2")])
        turn = harness.begin("Edit", models=Models(script=script))
        await eventually(lambda: harness.code("A") == "x = 2")
        await harness.do(p.StopTurn())
        assert (await turn).ending == "stopped"
    await harness.command("/rewind")
    await harness.command("/undo-edits")
    assert harness.code("A") == "x = 1"


async def test_a_box_keeps_names_that_became_built_in_after_the_first_release(harness, tmp_path):
    allowed = Permissions(yes=True, scope=Scope(str(tmp_path)))
    await harness.play(step("list_boxes"), permissions=allowed)
    released = (Path(__file__).parents[2] / "public_surface.txt").read_text().splitlines()
    released_tools = {wire_name(line.split()[1]) for line in released if line.startswith("tool ")}
    tools = sorted(harness.chat.tools().keys() - released_tools)
    commands = ["/tools", "/trust", "/compact", "/sandbox", "/new"]
    assert "bash" in tools
    assert RESERVED_TOOL_NAMES - released_tools == {"raw", "check", "progress"}
    code = f"""
        def mine() -> dict:
            "Mine."
            return dict(owner="box")
        for name in {tools}:
            ai_tool(name=name, effects=[])(mine)
        for name in {commands}:
            agent_extension().command(name[1:])(lambda: "from the box")
    """
    await harness.box("Mine", code)
    await harness.play(step("bash"), permissions=allowed)
    assert harness.results[-1]["owner"] == "box"
    assert [name for name in tools if not harness.chat.tools()[name].origin] == []
    assert {await harness.command(name) for name in commands} == {"from the box"}
