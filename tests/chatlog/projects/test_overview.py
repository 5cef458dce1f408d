"""A project's days, commits and files."""

from fieldterm.chatlog.projects.overview import file_history, overview
from tests.chatlog.projects.chats import SHOP_LOG, CodingChat, add

SHOP = "/home/ann/shop"


def test_a_file_has_one_history_across_clones_worktrees_and_sub_folders(home, run, archive):
    first = CodingChat(SHOP, log=SHOP_LOG).edit("billing/vat.py", "a\nb").edit("README.md")
    first.edit("/home/ann/.claude/plans/plan.md")
    first.shell("git commit -m 'Add VAT'", "[main c0ffee1] Add VAT")
    inside = CodingChat(f"{SHOP}/billing").edit("vat.py").edit("vat.py", "newer")
    worktree = CodingChat(f"{SHOP}/.worktrees/bob/fix").edit("billing/vat.py")
    clone = CodingChat("/home/bob/copy", log=SHOP_LOG)
    clone.time += 86_400
    clone.edit("billing/vat.py")
    add(home, run, first, inside, worktree, clone, CodingChat("/srv/other").edit("billing/vat.py"))

    found = overview(archive, "shop")
    files = [(file.path, file.chats, file.edits, file.added, file.removed) for file in found.files]
    assert files == [("billing/vat.py", 4, 5, 6, 5), ("README.md", 1, 1, 1, 1)]
    assert [(each.commit, each.subject) for each in found.commits] == [("c0ffee1", "Add VAT")]
    assert found.days[0].chats[0].name == clone.name
    assert sum(len(day.chats) for day in found.days) == 4 and len(found.days) > 1

    history = file_history(archive, "shop", "billing/vat.py")
    assert [len(change.addresses) for change in history] == [1, 1, 2, 1]
    for change in history:
        [block] = archive.load(change.chat.id).resolve(change.addresses[0])
        assert "vat.py" in block.text


def test_a_fork_does_not_repeat_the_work_that_it_copied(home, run, archive):
    original = CodingChat(SHOP).edit("vat.py").shell("git commit", "[main c0ffee1] Add VAT")
    fork = CodingChat(SHOP)
    fork.records = [record | {"sessionId": fork.session} for record in original.records]
    fork.last = original.last
    add(home, run, original, fork.edit("stock.py"))

    found = overview(archive, "shop")
    assert [(file.path, file.edits) for file in found.files] == [("stock.py", 1), ("vat.py", 1)]
    assert [commit.chat for commit in found.commits] == [archive.find(original.name).id]
