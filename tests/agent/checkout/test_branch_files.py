"""A checkout's files follow the chat's branch, and nobody's own changes are lost."""

import random
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from fieldterm.engine import protocol as p
from tests.agent.helpers import KEY, AgentHarness, step

START = {"a.txt": "\ufeffone\r\ntwo\r\n"}
EDITED = {"a.txt": "\ufeffone\r\n2\r\n", "b.txt": "new\n"}


def patch(old, new, path="a.txt"):
    return step("repo.patch", path=path, old=old, new=new)


def write(path, content):
    return step("repo.write", path=path, content=content, overwrite=True)


@pytest.fixture
async def edited(checkout):
    """In its second turn, the agent changed one file and made another."""
    checkout.write(START)
    await checkout.play()
    await checkout.play(patch("two", "2"), write("b.txt", "new\n"))
    assert checkout.files == EDITED
    return checkout


async def test_a_rewind_offers_to_restore_the_exact_bytes(edited):
    (edited.folder / "a.txt").chmod(0o755)
    offer = await edited.say("/rewind")
    assert offer.choices == ["/undo-edits"] and "edited a.txt, b.txt." in offer.reply
    assert edited.files == EDITED
    assert await edited.command("/undo-edits") == "Undid the edits to a.txt, b.txt."
    assert edited.files == START
    assert (edited.folder / "a.txt").stat().st_mode & 0o777 == 0o755
    assert await edited.command("/undo-edits") == "There is no edit to undo."


async def test_a_switch_offers_that_branchs_files_and_boxes_even_to_a_new_engine(edited):
    await edited.command("/rewind")
    await edited.command("/undo-edits")
    await edited.play(patch("one", "1"), step("new_box", name="Other", code="1"))
    on_branch_2 = edited.files
    await edited.harness.close()
    edited.harness = AgentHarness(edited.harness.folder, edited.harness.provider)
    try:
        assert (await edited.say("/branch 1")).choices == ["/restore boxes files"]
        await edited.command("/restore boxes files")
        assert (edited.files, edited.harness.names) == (EDITED, [])
        assert "already" in await edited.command("/restore files")
        await edited.command("/branch 2")
        await edited.command("/restore files")
        assert (edited.files, edited.harness.names) == (on_branch_2, [])
    finally:
        await edited.harness.close()


@pytest.mark.parametrize("agent_builds_on_it", [False, True])
async def test_a_persons_change_is_replaced_only_when_they_say_all(edited, agent_builds_on_it):
    edited.write({"a.txt": "mine\n"})
    await edited.play(*[patch("mine", "ours")] * agent_builds_on_it)
    mine = edited.files["a.txt"]
    assert "left alone: a.txt" in await edited.command("/rewind 2")
    await edited.command("/undo-edits")
    assert edited.files == {"a.txt": mine}
    reply = await edited.command("/restore files all")
    assert edited.files == START
    assert Path(re.search(r"kept in (.+)\.$", reply)[1]).read_text() == mine


async def test_a_change_from_before_the_rewound_turn_stays(edited):
    edited.write({"a.txt": "mine\n"})
    await edited.play(patch("mine", "ours"))
    await edited.command("/rewind")
    await edited.command("/undo-edits")
    assert edited.files == EDITED | {"a.txt": "mine\n"}


async def test_a_late_undo_spares_what_the_new_branch_has_built_on(edited):
    await edited.command("/rewind")
    await edited.play(patch("one", "1"))
    assert "left alone: a.txt" in await edited.command("/undo-edits")
    assert edited.files == {"a.txt": "\ufeff1\r\n2\r\n"}


async def test_a_new_chat_does_not_undo_the_one_before(edited):
    await edited.command("/new")
    await edited.play(write("c.txt", "c"))
    await edited.command("/rewind")
    await edited.command("/undo-edits")
    assert edited.files == EDITED


async def test_the_log_restores_nothing_outside_the_scope(edited, tmp_path):
    await edited.command("/rewind")
    whole = edited.scope
    for edited.scope in (None, replace(whole, root=str(tmp_path))):
        assert "is not open now" in await edited.command("/undo-edits")
    edited.scope = replace(whole, write=("b.txt",))
    (edited.folder / "b.txt").rename(tmp_path / "outside")
    (edited.folder / "b.txt").symlink_to(tmp_path / "outside")
    reply = await edited.command("/undo-edits")
    assert "a.txt may not be written" in reply and "b.txt is refused: it is a link" in reply
    assert edited.files == EDITED


async def test_no_copy_is_kept_of_a_file_that_holds_a_key(checkout):
    checkout.harness.chat.session.host.secrets.add(KEY)
    checkout.write({"a.txt": f"{KEY}\n\n\n\n\n\ndebug=0\n"})
    await checkout.play(patch("debug=0", "debug=1"))
    assert "no copy of a.txt" in await checkout.command("/rewind")
    stored = [path.read_bytes() for path in checkout.harness.folder.rglob("*") if path.is_file()]
    assert stored and not any(KEY.encode() in content for content in stored)


async def test_any_walk_over_the_tree_gives_each_branch_its_files(checkout):
    chance = random.Random(19)
    tree = checkout.harness.tree
    await checkout.play()
    files_at = {tree.head: {}}
    for number in range(40):
        move = chance.choice(["edit", "edit", "rewind", "switch"])
        requests = len(tree.requests(tree.head))
        if move == "edit":
            await checkout.play(write(f"{chance.choice('abc')}.txt", f"{number}\n"))
            files_at[tree.head] = checkout.files
        elif move == "rewind" and requests > 1:
            await checkout.command(f"/rewind {chance.randint(2, requests)}")
            await checkout.command("/undo-edits")
        else:
            await checkout.command(f"/branch {chance.randint(1, len(tree.tips))}")
            await checkout.command("/restore files")
        assert checkout.files == files_at[tree.head], (number, move)
    assert len(tree.tips) > 2


async def test_the_model_is_told_what_differs_from_its_branch(edited, provider):
    async def told():
        provider.will("ok")
        await edited.say("and now?")
        return dict(re.findall(r"# (\w+) that differ.*?:\\n([\w., ]+)", provider.sent))

    await edited.harness.do(p.NewBox("Chart", "1"))
    await edited.play(step("set_box", box="Chart", code="2"))
    assert await told() == {}
    await edited.command("/rewind 2")
    assert await told() == await told() == {"Boxes": "Chart", "Files": "a.txt, b.txt"}
    await edited.command("/undo-edits")
    assert await told() == {}

    await edited.play(patch("one", "1"))
    edited.write({"a.txt": "mine"})
    assert await told() == {"Files": "a.txt"}
    assert await told() == {}
