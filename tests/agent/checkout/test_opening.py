"""How a checkout is opened to the agent, and what the archive learns of the work in it."""

import json
import os

import pytest
from msgspec.structs import replace

from fieldterm.agent.checkout.location import find_checkout, scope_after
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.types import Permissions
from fieldterm.chatlog.indexing.run import index
from fieldterm.chatlog.resume import build_resume_command
from fieldterm.engine.shutdown import stop_engine
from fieldterm.errors import FieldtermError
from fieldterm.notebook.catalog import document_path_for
from tests.agent.helpers import step
from tests.git_repositories import GitRepository

COMMIT = "git add -A && git -c user.name=T -c user.email=t@example.com commit -m 'Add the rates'"
RATES = "standard_rate_of_tax = 0.2\n"
REDUCED = "reduced_rate_of_tax = 0.05\n"


def test_a_checkout_is_found_from_below_but_a_home_folder_is_not_one(home):
    GitRepository(home)
    shop = GitRepository(home / "code" / "shop").folder
    (shop / "src").mkdir()
    assert find_checkout(shop / "src") == shop.resolve()
    for folder in (home, home / "code", shop / "gone", "shop", ""):
        assert find_checkout(folder) is None


def test_repo_changes_the_folder_and_keeps_the_limits(tmp_path):
    (folder := tmp_path.resolve() / "two words").mkdir()
    narrow = Scope("/elsewhere", ("src/**",))
    assert scope_after(f"/repo {folder}", narrow) == Scope(str(folder), ("src/**",))
    assert scope_after(f"/repo {folder}", None) == Scope(str(folder), write=("**",))
    assert scope_after("/repo off", narrow) is None
    for message in ("", "/repo", "/report x", f"see /repo {folder}"):
        assert scope_after(message, narrow) is narrow
    with pytest.raises(FieldtermError, match="does not exist"):
        scope_after(f"/repo {folder}/gone", None)


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (["--write", "**"], "need --repo"),
        (["--repo", ""], "it is empty"),
        (["--repo", "no-such-folder"], "does not exist"),
        (["--repo", ".", "--read", "../x"], "not a path from the root"),
        (["--repo", ".", "--write", "/etc/**"], "not a path from the root"),
    ],
)
def test_bad_flags_are_named(run, flags, problem):
    outcome = run("ask", "/repo", *flags)
    assert outcome.code != 0 and problem in outcome.err


async def test_show_why_and_blame_cover_our_own_chat(checkout, archive, run, tmp_path):
    checkout.commit({"README": "A shop.\n"})
    program = f"repo_write(path='reduced.py', content={REDUCED!r})"
    await checkout.play(
        step("repo.write", path="rates.py", content=RATES),
        step("run_program", code=program),
        step("bash", command=COMMIT),
    )
    index(archive, [checkout.harness.folder / "chats"])
    (chat,) = archive.chats()
    assert (chat.folder, chat.project) == (str(checkout.folder), "shop")
    card = run("show", chat.name).out
    assert "rates.py" in card and "reduced.py" in card and "Add the rates" in card
    assert chat.name in run("why", "HEAD", "--repo", checkout.folder).out
    for name in ("rates.py", "reduced.py"):
        assert chat.name in run("blame", checkout.folder / name).out
    assert "--repo" not in build_resume_command(archive, chat).command

    # The agent asks about its own checkout with no approval, unless it may read only a part.
    blame = step("chatlog.blame", path="rates.py")
    describe = step("describe_tools", names=["chatlog.blame"])
    await checkout.harness.play(describe, blame, permissions=Permissions(scope=checkout.scope))
    assert chat.name in json.dumps(checkout.harness.results[-1])
    narrow = Permissions(scope=replace(checkout.scope, read=("docs/**",)))
    await checkout.harness.play(blame, permissions=narrow)
    assert "Refused" in checkout.harness.results[-1]["message"]

    # Continuing it offers the checkout, and opens nothing by itself.
    command = f"/continue {chat.id} {archive.load(chat.id).branch()[0].address}"
    assert (await checkout.harness.say(command)).choices == [f"/repo {checkout.folder}"]
    assert (await checkout.say(command)).choices == []
    with pytest.raises(FieldtermError, match="--repo DIR"):
        await checkout.harness.say(f"/repo {checkout.folder}")


def test_ask_needs_no_document_and_leaves_only_its_edits(run, tmp_path, archive):
    shop = GitRepository(tmp_path.resolve() / "shop")
    script = tmp_path / "script.json"
    script.write_text(
        json.dumps([{"tool": "repo.write", "arguments": {"path": "a", "content": ""}}])
    )
    ask = ("ask", "go", "--repo", shop.folder, "--script", script)
    try:
        assert "refused" in run(*ask).err
        assert "may not be written" in run(*ask, "--yes", "--read", "**").err
        assert "repo.write ok" in run(*ask, "--yes").err
    finally:
        stop_engine(document_path_for(shop.folder))
    assert sorted(os.listdir(shop.folder)) == [".git", "a"]
    resume = json.loads(run("resume", "shop", "--json").out)
    assert resume["command"][-2:] == ["--repo", str(shop.folder)]


def test_a_tasks_report_lists_each_write_and_run(run, tmp_path):
    (shop := tmp_path / "shop").mkdir()
    steps = [
        ("bash", {"command": "test -f b"}),
        ("repo.write", {"path": "b", "content": "b"}),
        ("repo.write", {"path": "not-allowed", "content": "c"}),
        ("repo.write", {"path": "a", "content": "a"}),
        ("bash", {"command": "test -f b"}),
    ]
    script = tmp_path / "script.json"
    script.write_text(json.dumps([{"tool": tool, "arguments": given} for tool, given in steps]))
    flags = ("--repo", shop, "--write", "?", "--yes", "--script", script)
    assert run("task", "--goal", "go", *flags).out.splitlines()[-4:] == [
        "Wrote b",
        "Wrote a",
        "Ran test -f b (exit 1)",
        "Ran test -f b (exit 0)",
    ]
