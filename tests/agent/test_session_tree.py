"""Rewinding, branching, and what follows the branch."""

import random
import threading

import pytest

from fieldterm.agent.providers.models import ScriptStep
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from tests.agent.helpers import COUNTER, AgentHarness, eventually, step
from tests.agent.provider_server import ModelReply


def requests(harness):
    return [request.text for request in harness.tree.requests(harness.tree.head)]


async def count(harness):
    return int((await harness.command("/count")).split()[-1])


@pytest.fixture
async def counter_chat(harness):
    """Three requests; the box was written after the first, and holds 11."""
    await harness.play(step("scratchpad", text="first"), text="One")
    await harness.box("Counter", COUNTER)
    await harness.play(step("bump"), step("scratchpad", text="second"), text="Two")
    await harness.play(step("bump", by=10), step("checklist", items=["third"]), text="Three")
    return harness


async def test_state_goes_back_and_returns_with_the_branch(counter_chat, provider):
    harness, log = counter_chat, counter_chat.chat.log.path.read_bytes()
    report = await harness.say("/rewind 2")
    assert (requests(harness), report.draft, await count(harness)) == (["One"], "Two", 0)
    assert await harness.command("/notes") == "Scratchpad:\nfirst\nChecklist:\n(empty)"
    provider.will("Elsewhere.")
    await harness.say("Other")
    assert "Two" not in provider.sent and "scratchpad\\nfirst" in provider.sent
    await harness.play(step("bump", by=5))
    assert await harness.command("/branches") == "  1. 3 requests, Three\n* 2. 3 requests, go"
    await harness.command("/branch 1")
    assert (requests(harness), await count(harness)) == (["One", "Two", "Three"], 11)
    assert await harness.command("/notes") == "Scratchpad:\nsecond\nChecklist:\n- [ ] third"
    await harness.command("/branch 2")
    assert await count(harness) == 5
    assert harness.chat.log.path.read_bytes().startswith(log)


async def test_rewinding_to_before_the_box_existed_gives_its_first_state(counter_chat):
    await counter_chat.command("/rewind 1")
    assert (counter_chat.blocks, await count(counter_chat)) == ([], 0)
    await counter_chat.command("/branch 1")
    assert await count(counter_chat) == 11


async def test_a_box_made_and_used_in_one_program_is_rewound_too(harness):
    code = f"new_box('Counter', {COUNTER!r})\nrun_box('Counter')\nbump(by=3)"
    await harness.play(step("run_program", code=code))
    assert await count(harness) == 3
    await harness.command("/rewind")
    assert await count(harness) == 0


async def test_state_changed_outside_is_saved_and_left_alone(counter_chat):
    harness = counter_chat
    await harness.box("By hand", "bump(100)", "Counter")
    said = await harness.command("/rewind 3")
    assert "Counter was changed outside" in said and await count(harness) == 111
    assert "changed outside" in await harness.command("/rewind 2") and await count(harness) == 111
    await harness.command("/restore")
    assert await count(harness) == 0
    aside = (await harness.command("/states")).split("Set aside: ")[1][:8]
    await harness.command("/prune apply")
    await harness.command(f"/restore {aside}")
    assert await count(harness) == 111


async def test_another_chats_change_counts_as_outside(counter_chat):
    await counter_chat.play(step("bump"), box="Counter")
    assert "changed outside" in await counter_chat.command("/rewind 2")
    assert await count(counter_chat) == 12


async def test_a_state_that_json_would_alter_is_refused(harness):
    await harness.box("Keys", "agent_extension().branch_state(lambda: {1: 2}, print)")
    await harness.play()
    assert "keys of a saved dict must be strings" in harness.notes


async def test_edit_and_resend(counter_chat):
    await counter_chat.play(step("bump", by=7), text="/edit 2 Two,\nrephrased")
    assert (requests(counter_chat), await count(counter_chat)) == (["One", "Two,\nrephrased"], 7)


async def test_a_named_fork_leaves_the_branch_that_it_came_from(counter_chat):
    harness = counter_chat
    await harness.command("/fork bolder")
    await harness.play(step("bump", by=100), text="Four")
    assert "* 2. bolder: 4 requests" in await harness.command("/branches")
    await harness.command("/branch 1")
    assert (len(requests(harness)), await count(harness)) == (3, 11)
    await harness.command("/branch bolder")
    assert await count(harness) == 111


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
async def test_a_wrong_command_is_refused_and_changes_nothing(counter_chat, command):
    log = counter_chat.chat.log.path.read_bytes()
    with pytest.raises(FieldtermError):
        await counter_chat.command(command)
    assert counter_chat.chat.log.path.read_bytes() == log


async def test_a_path_is_not_a_command(harness):
    await harness.play(text="/etc/hosts is empty")
    assert requests(harness) == ["/etc/hosts is empty"]


async def test_no_rewinding_during_a_turn(harness, provider):
    provider.will(ModelReply("Hm", wait=(go := threading.Event())))
    turn = harness.begin("Think")
    await eventually(lambda: provider.requests)
    with pytest.raises(FieldtermError, match="Stop it before /rewind"):
        await harness.command("/rewind")
    go.set()
    assert (await turn).ending == "done"


async def test_undoing_abandoned_edits_skips_what_was_changed_since(harness):
    for name in ("Edited", "Touched", "Deleted"):
        await harness.do(p.NewBox(name, "mine"))
    await harness.play(step("new_box", name="Earlier"))
    await harness.play(
        *(step("set_box", box=name, code="agent's") for name in ("Edited", "Touched"))
    )
    await harness.play(
        step("delete_box", box="Deleted"),
        step("new_box", name="Made"),
        step("new_box", name="Adopted"),
    )
    await harness.do(p.SetCode("Touched", "mine again"))
    await harness.do(p.NewBox("My child", "", ["Adopted"]))
    await harness.command("/rewind 3")
    offer = await harness.say("/rewind 2")
    assert "edited Edited, Deleted, Made." in offer.reply and offer.choices == ["/undo-edits"]
    assert "left alone: Adopted, Touched" in offer.reply and harness.code("Edited") == "agent's"
    await harness.command("/undo-edits")
    assert set(harness.names) == {"Edited", "Touched", "Deleted", "Earlier", "Adopted", "My child"}
    assert [harness.code(n) for n in ("Edited", "Touched", "Deleted")] == [
        "mine",
        "mine again",
        "mine",
    ]
    assert "There is no edit to undo." in await harness.command("/undo-edits")
    await harness.do(p.Undo())
    assert harness.code("Edited") == "agent's" and "Made" in harness.names


async def test_states_are_stored_once_and_pruned_only_when_told(counter_chat):
    harness, stored = counter_chat, lambda: set((counter_chat.folder / "states").iterdir())
    before = stored()
    await harness.play()
    assert stored() == before
    await harness.command("/rewind 2")
    await harness.play(step("bump", by=5))
    before = stored()
    assert "Nothing was removed" in await harness.command("/prune") and stored() == before
    await harness.command("/prune apply")
    assert stored() < before
    await harness.command("/branch 1")
    assert await count(harness) == 11
    assert "has been pruned" in await harness.command("/rewind 3")


async def test_a_new_engine_has_the_same_tree_and_notes(counter_chat):
    await counter_chat.command("/rewind 3")
    await counter_chat.close()
    again = AgentHarness(counter_chat.folder, counter_chat.provider)
    try:
        assert again.blocks == counter_chat.blocks and "second" in await again.command("/notes")
        assert "has not run" in await again.command("/branch 1")
        await again.do(p.Run("Counter"))
        await again.command("/restore")
        assert await count(again) == 11
    finally:
        await again.close()


async def test_state_matches_the_branch_after_any_sequence_of_moves(harness):
    await harness.box("Counter", COUNTER)
    dice = random.Random(5)
    for number in range(1, 80):
        roll, said = dice.random(), requests(harness)
        if roll < 0.5 or not said:
            await harness.play(step("bump", by=number), ScriptStep(final="Ok"), text=str(number))
        elif roll < 0.75:
            await harness.command(f"/rewind {dice.randint(1, len(said))}")
        elif roll < 0.95:
            await harness.command(f"/branch {dice.randint(1, len(harness.tree.tips))}")
        else:
            await harness.command(f"/fork f{number}")
        assert await count(harness) == sum(map(int, requests(harness)))
    assert len(harness.tree.tips) > 5
