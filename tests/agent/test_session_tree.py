"""Rewinding, branching, and what follows the branch."""

import random
import threading

import pytest

from fieldterm.agent.providers.models import ScriptStep
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from tests.agent.driving import COUNTER, Desk, eventually, step
from tests.agent.provider_server import Says


def requests(desk):
    return [request.text for request in desk.tree.requests(desk.tree.head)]


async def count(desk):
    return int((await desk.command("/count")).split()[-1])


@pytest.fixture
async def counted(desk):
    """Three requests; the box was written after the first, and holds 11."""
    await desk.play(step("scratchpad", text="first"), text="One")
    await desk.box("Counter", COUNTER)
    await desk.play(step("bump"), step("scratchpad", text="second"), text="Two")
    await desk.play(step("bump", by=10), step("checklist", items=["third"]), text="Three")
    return desk


async def test_state_goes_back_and_returns_with_the_branch(counted, provider):
    desk, log = counted, counted.chat.log.path.read_bytes()
    report = await desk.say("/rewind 2")
    assert (requests(desk), report.draft, await count(desk)) == (["One"], "Two", 0)
    assert await desk.command("/notes") == "Scratchpad:\nfirst\nChecklist:\n(empty)"
    provider.will("Elsewhere.")
    await desk.say("Other")
    assert "Two" not in provider.sent and "scratchpad\\nfirst" in provider.sent
    await desk.play(step("bump", by=5))
    assert await desk.command("/branches") == "  1. 3 requests, Three\n* 2. 3 requests, go"
    await desk.command("/branch 1")
    assert (requests(desk), await count(desk)) == (["One", "Two", "Three"], 11)
    assert await desk.command("/notes") == "Scratchpad:\nsecond\nChecklist:\n- [ ] third"
    await desk.command("/branch 2")
    assert await count(desk) == 5
    assert desk.chat.log.path.read_bytes().startswith(log)


async def test_rewinding_to_before_the_box_existed_gives_its_first_state(counted):
    await counted.command("/rewind 1")
    assert (counted.blocks, await count(counted)) == ([], 0)
    await counted.command("/branch 1")
    assert await count(counted) == 11


async def test_a_box_made_and_used_in_one_program_is_rewound_too(desk):
    code = f"new_box('Counter', {COUNTER!r})\nrun_box('Counter')\nbump(by=3)"
    await desk.play(step("run_program", code=code))
    assert await count(desk) == 3
    await desk.command("/rewind")
    assert await count(desk) == 0


async def test_state_changed_outside_is_saved_and_left_alone(counted):
    desk = counted
    await desk.box("By hand", "bump(100)", "Counter")
    said = await desk.command("/rewind 3")
    assert "Counter was changed outside" in said and await count(desk) == 111
    assert "changed outside" in await desk.command("/rewind 2") and await count(desk) == 111
    await desk.command("/restore")
    assert await count(desk) == 0
    aside = (await desk.command("/states")).split("Set aside: ")[1][:8]
    await desk.command("/prune apply")
    await desk.command(f"/restore {aside}")
    assert await count(desk) == 111


async def test_another_chats_change_counts_as_outside(counted):
    await counted.play(step("bump"), box="Counter")
    assert "changed outside" in await counted.command("/rewind 2")
    assert await count(counted) == 12


async def test_a_state_that_json_would_alter_is_refused(desk):
    await desk.box("Keys", "agent_extension().branch_state(lambda: {1: 2}, print)")
    await desk.play()
    assert "keys of a saved dict must be strings" in desk.notes


async def test_edit_and_resend(counted):
    await counted.play(step("bump", by=7), text="/edit 2 Two,\nrephrased")
    assert (requests(counted), await count(counted)) == (["One", "Two,\nrephrased"], 7)


async def test_a_named_fork_leaves_the_branch_that_it_came_from(counted):
    desk = counted
    await desk.command("/fork bolder")
    await desk.play(step("bump", by=100), text="Four")
    assert "* 2. bolder: 4 requests" in await desk.command("/branches")
    await desk.command("/branch 1")
    assert (len(requests(desk)), await count(desk)) == (3, 11)
    await desk.command("/branch bolder")
    assert await count(desk) == 111


@pytest.mark.parametrize(
    "command",
    [
        "/rewind 0",
        "/rewind 4",
        "/rewind -1",
        "/rewind ²",
        "/branch 2",
        "/branch",
        "/fork 7",
        "/edit 9 x",
        "/edit 1",
        "/nope",
    ],
)
async def test_a_wrong_command_is_refused_and_changes_nothing(counted, command):
    log = counted.chat.log.path.read_bytes()
    with pytest.raises(FieldtermError):
        await counted.command(command)
    assert counted.chat.log.path.read_bytes() == log


async def test_a_path_is_not_a_command(desk):
    await desk.play(text="/etc/hosts is empty")
    assert requests(desk) == ["/etc/hosts is empty"]


async def test_no_rewinding_during_a_turn(desk, provider):
    provider.will(Says("Hm", wait=(go := threading.Event())))
    turn = desk.begin("Think")
    await eventually(lambda: provider.requests)
    with pytest.raises(FieldtermError, match="Stop it before /rewind"):
        await desk.command("/rewind")
    go.set()
    assert (await turn).ending == "done"


async def test_undoing_abandoned_edits_spares_what_was_touched_since(desk):
    for name in ("Edited", "Touched", "Deleted"):
        await desk.do(p.NewBox(name, "mine"))
    await desk.play(step("new_box", name="Earlier"))
    await desk.play(*(step("set_box", box=name, code="agent's") for name in ("Edited", "Touched")))
    await desk.play(
        step("delete_box", box="Deleted"),
        step("new_box", name="Made"),
        step("new_box", name="Adopted"),
    )
    await desk.do(p.SetCode("Touched", "mine again"))
    await desk.do(p.NewBox("My child", "", ["Adopted"]))
    await desk.command("/rewind 3")
    offer = await desk.say("/rewind 2")
    assert "edited Edited, Deleted, Made." in offer.reply and offer.choices == ["/undo-edits"]
    assert "touched since: Adopted, Touched" in offer.reply and desk.code("Edited") == "agent's"
    await desk.command("/undo-edits")
    assert set(desk.names) == {"Edited", "Touched", "Deleted", "Earlier", "Adopted", "My child"}
    assert [desk.code(n) for n in ("Edited", "Touched", "Deleted")] == [
        "mine",
        "mine again",
        "mine",
    ]
    assert "There is no edit to undo." in await desk.command("/undo-edits")
    await desk.do(p.Undo())
    assert desk.code("Edited") == "agent's" and "Made" in desk.names


async def test_states_are_stored_once_and_pruned_only_when_told(counted):
    desk, stored = counted, lambda: set((counted.folder / "states").iterdir())
    before = stored()
    await desk.play()
    assert stored() == before
    await desk.command("/rewind 2")
    await desk.play(step("bump", by=5))
    before = stored()
    assert "Nothing was removed" in await desk.command("/prune") and stored() == before
    await desk.command("/prune apply")
    assert stored() < before
    await desk.command("/branch 1")
    assert await count(desk) == 11
    assert "has been pruned" in await desk.command("/rewind 3")


async def test_a_new_engine_has_the_same_tree_and_notes(counted):
    await counted.command("/rewind 3")
    await counted.close()
    again = Desk(counted.folder, counted.provider)
    try:
        assert again.blocks == counted.blocks and "second" in await again.command("/notes")
        assert "has not run" in await again.command("/branch 1")
        await again.do(p.Run("Counter"))
        await again.command("/restore")
        assert await count(again) == 11
    finally:
        await again.close()


async def test_any_walk_about_the_tree_keeps_state_true_to_the_branch(desk):
    await desk.box("Counter", COUNTER)
    dice = random.Random(5)
    for number in range(1, 80):
        roll, said = dice.random(), requests(desk)
        if roll < 0.5 or not said:
            await desk.play(step("bump", by=number), ScriptStep(final="Ok"), text=str(number))
        elif roll < 0.75:
            await desk.command(f"/rewind {dice.randint(1, len(said))}")
        elif roll < 0.95:
            await desk.command(f"/branch {dice.randint(1, len(desk.tree.tips))}")
        else:
            await desk.command(f"/fork f{number}")
        assert await count(desk) == sum(map(int, requests(desk)))
    assert len(desk.tree.tips) > 5
