"""Tiers, modes, the order of the rules, and answers that last."""

import asyncio
from itertools import combinations

import pytest

from fieldterm.agent.approvals.saved import Grant, grants_path, update_grants
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.tools.approvals import Approvals, Approver, RefusedError
from fieldterm.agent.tools.definition import Preview, Tool
from fieldterm.agent.types import Permissions
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.settings import Settings, load_settings, settings_path
from tests.agent.helpers import ATTENDED, AgentHarness, step


def tool_with(*effects):
    return Tool("probe", "", {}, None, "test", effects)


def approver_in(folder, mode=None, **permissions):
    permissions = Permissions(**{"attended": True, "mode": mode, **permissions})
    return Approver(Approvals(), permissions, Settings(), folder)


async def outcome(approver, effect="EXECUTE_CODE", command="make", answer="no"):
    """Return `runs`, `refused` or `asks`. The tool has no code, so nothing can run."""
    call = asyncio.create_task(
        approver.approve_call(tool_with(effect), Preview("", command=command))
    )
    await asyncio.sleep(0)
    if pending := approver.approvals.pending:
        approver.approvals.answer(pending.id, answer)
    try:
        await call
    except RefusedError:
        return "asks" if pending else "refused"
    return "asks" if pending else "runs"


def test_the_tier_follows_from_the_effects():
    assert tool_with().tier == tool_with("FILESYSTEM_READ", "AGENT_STATE").tier == "read"
    assert tool_with("READ_DOCUMENT", "MUTATE_DOCUMENT").tier == "write"
    assert tool_with("FILESYSTEM_WRITE", "NETWORK").tier == tool_with("UNDECLARED").tier == "exec"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "runs runs asks asks asks"),
        ({"mode": "always-ask"}, "asks asks asks asks asks"),
        ({"mode": "write"}, "runs asks asks asks asks"),
        ({"mode": "yolo"}, "runs runs runs runs asks"),
        ({"mode": "unattended"}, "runs runs runs runs refused"),
        ({"mode": "always-ask", "yes": True}, "runs runs runs runs refused"),
        ({"mode": "write", "attended": False}, "runs refused refused refused refused"),
        ({"mode": "yolo", "attended": False}, "runs runs runs runs refused"),
    ],
)
async def test_what_each_mode_asks_about(tmp_path, options, expected):
    approver = approver_in(tmp_path, **options)
    effects = ("FILESYSTEM_READ", "MUTATE_DOCUMENT", "FILESYSTEM_WRITE", "EXECUTE_CODE")
    outcomes = [await outcome(approver, effect, "") for effect in effects]
    assert [*outcomes, await outcome(approver, command="git push -f")] == expected.split()


RULES = {
    "never": ("refused", lambda a: a.approvals.saved_decisions.update({"run code": False})),
    "deny": ("refused", lambda a: a.settings.approve.update({"p*": "deny"})),
    "turn denial": ("refused", lambda a: a.approvals.turn_denials.append("probe")),
    "critical": ("asks", lambda a: None),
    "ask": ("asks", lambda a: a.settings.approve.update({"pr*": "ask"})),
    "allow": ("runs", lambda a: a.settings.approve.update({"probe": "allow"})),
    "turn grant": ("runs", lambda a: a.approvals.turn_grants.append("probe")),
    "chat": ("runs", lambda a: a.approvals.saved_decisions.setdefault("run code", True)),
    "always": ("runs", lambda a: None),
    "yolo": ("runs", lambda a: a.approvals.choose_mode("yolo")),
}


async def test_of_every_pair_of_rules_the_earlier_wins(tmp_path):
    for number, pair in enumerate([*combinations(RULES, 2), *combinations(RULES, 1)]):
        approver = approver_in(tmp_path / str(number), "always-ask")
        command = "git push -f" if "critical" in pair else "make"
        if "always" in pair:
            update_grants(add=[Grant(str(approver.document.resolve()), "probe", command)])
        for name in pair:
            RULES[name][1](approver)
        assert await outcome(approver, command=command) == RULES[pair[0]][0], pair


@pytest.mark.parametrize("answer", ["chat", "always"])
async def test_a_yes_to_a_critical_command_is_never_remembered(tmp_path, answer):
    approver = approver_in(tmp_path)
    await outcome(approver, command="git push -f", answer=answer)
    assert not approver.approvals.saved_decisions and not grants_path().exists()


async def test_always_holds_for_one_command_in_one_checkout(tmp_path):
    here, there = Scope(str(tmp_path / "here")), Scope(str(tmp_path / "there"))
    await outcome(approver_in(tmp_path, scope=here), answer="always")
    assert await outcome(approver_in(tmp_path / "other", scope=here)) == "runs"
    assert await outcome(approver_in(tmp_path, scope=here), command="make; make") == "asks"
    assert await outcome(approver_in(tmp_path, scope=there)) == "asks"
    grants_path().write_text("{")
    assert await outcome(approver_in(tmp_path, scope=here)) == "asks"


@pytest.fixture
async def harness(tmp_path):
    yield (opened := AgentHarness(tmp_path / "doc"))
    await opened.close()


async def command(harness, text, permissions=ATTENDED):
    return (await harness.play(text=text, permissions=permissions)).reply


async def test_box_edits_are_asked_about_with_their_diffs_in_write_mode(harness):
    await harness.do(p.NewBox("Load", "rows = 1"))
    free = await harness.play(
        step("set_box", box="Load", code="rows = 2"), permissions=Permissions()
    )
    assert free.tool_calls[0].ok
    await command(harness, "/mode write")
    edits = [
        step("read_box", box="Load"),
        step("set_box", box="Load", code="rows = 3"),
        step("patch_box", box="Load", old="2", new="4"),
        step("delete_box", box="Load"),
    ]
    turn = asyncio.create_task(harness.play(*edits, permissions=ATTENDED))
    approvals = [await harness.decide(answer) for answer in ("no", "once", "no")]
    await turn
    assert [approval.diffs[0].text.splitlines()[1:] for approval in approvals] == [
        ["-rows = 2", "+rows = 3"],
        ["-rows = 2", "+rows = 4"],
        ["-rows = 4"],
    ]
    assert harness.code("Load") == "rows = 4"


async def test_always_outlasts_the_engine_until_it_is_revoked(harness):
    asking = Permissions(attended=True, mode="write")
    turn = asyncio.create_task(harness.play(step("new_box", name="A"), permissions=asking))
    assert (await harness.decide("always")).always == "new_box"
    await turn
    await harness.close()
    later = AgentHarness(harness.folder)
    unasked = Permissions(mode="write")
    await later.play(step("new_box", name="B"), step("delete_box", box="A"), permissions=unasked)
    assert "1. Always allowed in this folder: new_box" in await command(later, "/approvals")
    with pytest.raises(FieldtermError, match="number 2"):
        await command(later, "/approvals revoke 2")
    await command(later, "/approvals revoke 1")
    await later.play(step("new_box", name="C"), permissions=unasked)
    assert later.names == ["A", "B"]
    await later.close()


async def test_the_command_beats_the_flag_and_the_flag_beats_the_setting(harness):
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_text('approval_mode = "write"\n[approve]\nrepo.write = "deny"')
    assert load_settings().approve == {"repo.write": "deny"}
    flag = Permissions(mode="always-ask")
    assert "* write" in await command(harness, "/mode")
    assert "* always-ask" in await command(harness, "/mode", flag)
    await command(harness, "/mode yolo", flag)
    assert "* yolo" in await command(harness, "/mode", flag)
    assert "* write" in await command(harness, "/mode")
    with pytest.raises(FieldtermError, match="takes one of"):
        await command(harness, "/mode wild")


async def test_the_next_message_clears_a_turns_rules(harness):
    harness.chat.session.approvals.turn_denials.append("list_boxes")
    assert await harness.call("list_boxes") == {"boxes": []}
