"""The agent's edits to boxes: their diffs, their approval, and how they follow the branch."""

import asyncio
import random
import subprocess

import pytest

from fieldterm.agent.types import Permissions
from fieldterm.chatlog.rounds import format_round
from fieldterm.chatlog.sources.own.diffs import Diff, diff_between
from fieldterm.chatlog.sources.work import side_edits, work_of
from fieldterm.engine import protocol as p
from tests.agent.helpers import AgentHarness, eventually, step

MINE = {"Chart": "old chart", "Big": "big"}
ON_BRANCH_1 = {"Chart": "new chart"}


def codes(harness):
    return {name: harness.code(name) for name in harness.names}


def calls(harness):
    path = harness.tree.path_to(harness.tree.head)
    return [block for entry in path for block in entry.calls.values()]


@pytest.fixture
async def edited(harness):
    """In its second turn, the agent rewrote the person's Chart and deleted their Big."""
    for name, code in MINE.items():
        await harness.do(p.NewBox(name, code))
    await harness.play()
    await harness.play(
        step("set_box", box="Chart", code="new chart"), step("delete_box", box="Big")
    )
    return harness


# Following the branch


async def test_rewound_edits_can_be_undone_after_more_turns(edited):
    await edited.command("/rewind")
    await edited.play(step("new_box", name="Later", code="later"))
    assert "Undid the edits to Chart, Big." in await edited.command("/undo-edits")
    assert codes(edited) == MINE | {"Later": "later"}


async def test_a_switch_offers_the_boxes_of_that_branch_even_to_a_new_engine(edited):
    await edited.command("/rewind")
    await edited.command("/undo-edits")
    await edited.play(step("new_box", name="Other", code="other"))
    await edited.close()
    again = AgentHarness(edited.folder, edited.provider)
    try:
        offer = await again.say("/branch 1")
        assert offer.choices == ["/restore boxes"] and "Chart, Big, Other" in offer.reply
        assert codes(again) == MINE | {"Other": "other"}
        assert "/restore boxes brings" in await again.command("/undo-edits")
        await again.command("/restore boxes")
        assert codes(again) == ON_BRANCH_1
        assert "already" in await again.command("/restore boxes")
        await again.do(p.Undo())
        await again.command("/restore boxes")
        assert codes(again) == ON_BRANCH_1
        await again.command("/branch 2")
        await again.command("/restore boxes")
        assert codes(again) == MINE | {"Other": "other"}
    finally:
        await again.close()


@pytest.mark.parametrize("agent_builds_on_it", [False, True])
async def test_a_persons_edit_is_replaced_only_when_they_say_all(edited, agent_builds_on_it):
    await edited.command("/rewind")
    await edited.command("/undo-edits")
    await edited.do(p.SetCode("Chart", "my chart"))
    await edited.play(
        *[step("patch_box", box="Chart", old="chart", new="plot")] * agent_builds_on_it
    )
    mine = edited.code("Chart")
    assert "left alone: Chart" in await edited.command("/branch 1")
    await edited.command("/restore boxes")
    assert codes(edited) == {"Chart": mine}
    await edited.command("/restore boxes all")
    assert codes(edited) == ON_BRANCH_1
    await edited.command("/branch 2")
    await edited.command("/restore boxes")
    assert codes(edited) == MINE | {"Chart": mine}


async def test_a_file_that_cannot_be_read_is_never_overwritten(edited):
    file = edited.folder / "boxes" / "chart.py"
    file.write_bytes(b"\xff\x00 mine")
    await edited.command("/rewind")
    assert "unreadable file: Chart" in await edited.command("/restore boxes all")
    assert file.read_bytes() == b"\xff\x00 mine" and "Big" in edited.names


async def test_edits_that_were_kept_belong_to_the_new_branch(edited):
    await edited.command("/rewind")
    await edited.play()
    await edited.play(step("new_box", name="Later"))
    assert "Those turns edited Later." in await edited.command("/rewind")
    await edited.command("/undo-edits")
    assert codes(edited) == ON_BRANCH_1


async def test_a_new_chat_leaves_the_earlier_edits_alone(edited):
    await edited.command("/rewind")
    await edited.command("/new")
    await edited.command("/undo-edits")
    await edited.command("/restore boxes")
    await edited.play()
    assert not (await edited.say("/rewind")).choices
    assert codes(edited) == ON_BRANCH_1


@pytest.mark.parametrize("seed", range(3))
async def test_any_walk_of_the_tree_finds_the_boxes_as_they_were(harness, seed):
    dice = random.Random(seed)
    after_turn, before_request = {}, {}
    await harness.do(p.NewBox("A", "mine"))
    for turn in range(25):
        tree = harness.tree
        requests = tree.requests(tree.head)
        move = dice.choice(["edit", "edit", "rewind", "branch"]) if requests else "edit"
        if move == "edit":
            name, before = dice.choice("ABC"), codes(harness)
            if name not in before:
                await harness.play(step("new_box", name=name, code=str(turn)))
            elif dice.random() < 0.3:
                await harness.play(step("delete_box", box=name))
            else:
                await harness.play(step("set_box", box=name, code=str(turn)))
            before_request[tree.requests(tree.head)[-1].id] = before
            after_turn[tree.head] = codes(harness)
            continue
        if move == "rewind":
            number = dice.randrange(len(requests))
            offer = await harness.say(f"/rewind {number + 1}")
            expected = before_request[requests[number].id]
        else:
            offer = await harness.say(f"/branch {dice.randrange(len(tree.tips)) + 1}")
            expected = after_turn[tree.head]
        assert "left alone" not in offer.reply
        if offer.choices and dice.random() < 0.3:
            continue  # The person keeps the boxes as they are.
        for command in offer.choices:
            await harness.command(command)
        assert codes(harness) == expected


# Diffs


async def test_each_edit_is_logged_as_a_diff_that_the_model_is_not_sent(edited):
    rewrite, deletion = (work_of(block).edits[0] for block in calls(edited))
    assert (rewrite.removed_lines, rewrite.added_lines) == (["old chart"], ["new chart"])
    assert (deletion.path, deletion.action, deletion.removed_lines) == ("Big", "delete", ["big"])
    assert "old chart" not in str(edited.results)


async def test_a_programs_edits_have_diffs_without_keys(harness):
    harness.operations.outputs.secrets.add("sk-very-secret-key")
    await harness.do(p.NewBox("Login", "key = 'sk-very-secret-key'"))
    await harness.call("run_program", code="set_box(box='Login', code='key = None')\n1 / 0")
    [edit] = side_edits(calls(harness)[0])
    assert edit.removed_lines == ["key = '[REDACTED]'"] and edit.added_lines == ["key = None"]
    assert "very-secret" not in harness.chat.log.path.read_text()


def test_git_applies_the_diff_of_any_two_texts(tmp_path):
    dice = random.Random(1)
    patch, expected = "", {}
    for number in range(60):
        old = [f"{dice.choice(['@@', '--', '+', 'x'])} {n}\n" for n in range(dice.randrange(40))]
        new = list(old)
        for _ in range(dice.randint(1, 4)):
            start = dice.randint(0, len(new))
            new[start : start + dice.randrange(3)] = ["new\n"] * dice.randrange(3)
        (tmp_path / f"f{number}").write_text("".join(old))
        expected[f"f{number}"] = "".join(new)
        if text := diff_between("", "".join(old), "".join(new)).text:
            patch += f"--- a/f{number}\n+++ b/f{number}\n{text}"
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=tmp_path, check=True)
    assert {name: (tmp_path / name).read_text() for name in expected} == expected


def test_a_diff_leaves_out_lines_far_from_any_change():
    old = "".join(f"{number}\n" for number in range(1, 30))
    diff = diff_between("a.py", old, old.replace("15\n", "x\n"))
    assert diff == Diff("a.py", "@@ -12,7 +12,7 @@\n 12\n 13\n 14\n-15\n+x\n 16\n 17\n 18\n")


# Approvals


def ask(harness, *steps):
    return asyncio.create_task(harness.play(*steps, permissions=Permissions(attended=True)))


async def test_an_approval_shows_what_changed_since_the_last_run(harness):
    await harness.do(p.NewBox("Load", "rows = 1"))
    await harness.do(p.NewBox("Chart", "rows", ["Load"]))
    run = step("run_box", box="Chart")
    edits = [step("set_box", box="Load", code=f"rows = {number}") for number in (2, 3, 4)]
    turn = ask(harness, run, edits[0], edits[1], run, run, edits[2], run)
    approvals = [await harness.decide(answer) for answer in ("no", "once", "no", "undo")]
    await turn
    assert [[diff.text for diff in approval.diffs] for approval in approvals] == [
        [],
        ["@@ -1,1 +1,1 @@\n-rows = 1\n+rows = 3\n"],
        [],
        ["@@ -1,1 +1,1 @@\n-rows = 3\n+rows = 4\n"],
    ]
    assert [approval.can_undo for approval in approvals] == [False, True, False, True]
    assert harness.code("Load") == "rows = 3"
    assert "undid your edits to 1 of the 1" in harness.results[-1]["message"]
    assert side_edits(calls(harness)[-1])[0].added_lines == ["rows = 3"]
    assert format_round(calls(harness)).endswith("3 refused · 3 edits")


async def test_undoing_a_refused_run_spares_what_the_person_typed_meanwhile(harness):
    await harness.do(p.NewBox("Load", "mine"))
    turn = ask(
        harness,
        step("set_box", box="Load", code="agent's"),
        step("new_box", name="Plot", code="plot", parent="Load"),
        step("run_box", box="Plot"),
    )
    await eventually(lambda: harness.chat.status.approval)
    await harness.do(p.SetCode("Load", "mine again"))
    await harness.decide("undo")
    await turn
    assert codes(harness) == {"Load": "mine again"}


async def test_a_turn_that_is_stopped_has_not_failed(harness):
    turn = ask(harness, step("evaluate", expression="1"))
    await eventually(lambda: harness.chat.status.approval)
    await harness.do(p.StopTurn())
    await turn
    assert harness.blocks[-1] == ("status", "Stopped.")
    assert format_round(calls(harness)).endswith("1 stopped")
