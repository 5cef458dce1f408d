"""The tools that say what past chats did to code, for the agent and over MCP."""

import asyncio
import json
import time

import pytest

from fieldterm.agent.providers.models import Model, Models
from fieldterm.agent.types import Permissions
from fieldterm.engine.chats import archive_access
from tests.agent.helpers import step
from tests.agent.provider_server import calls
from tests.claude_logs import START, ClaudeLog, address
from tests.cli.test_model_commands import called, served
from tests.git_repositories import GitRepository

WRITTEN = "def high_water(port):\n    return read_table(port).peak()\n"
BY_HAND = "harbour_master_phone_number = 'ask at the quay'\n"
SUBJECT = "Note the quay's arrangements"
NAMES = ["chatlog_show", "chatlog_diff", "chatlog_why", "chatlog_blame", "chatlog_projects"]


def make_repository(folder, files):
    """A repository with one commit, made an hour after the invented chats start."""
    GitRepository(folder).commit(files, START + 3600, SUBJECT)
    return folder.resolve()


def write_file(log, name, text, **fields):
    call = log.call("Write", file_path=f"/home/someone/{log.project}/{name}", content=text)
    log.result(call, "File created successfully", **fields)
    return call


@pytest.fixture
def log(home, run):
    log = ClaudeLog()
    log.user("Find the time of high water", gitBranch="peaks")
    log.edit = write_file(log, "tides.py", WRITTEN, gitBranch="peaks")
    log.reply("It is written.")
    log.write(home)
    other = ClaudeLog("bbbbbbbb", "garden", START + 5 * 86_400)
    other.user("List the beds")
    for number in range(20):
        write_file(other, f"bed{number}.txt", f"kale and leeks in bed {number}\n" * 30)
    other.write(home)
    run("index")
    return log


@pytest.fixture
def repo(tmp_path, log):
    return make_repository(tmp_path / "tides", {"tides.py": WRITTEN + BY_HAND})


async def test_they_take_no_room_until_they_are_described(harness):
    def offered():
        return {tool.wire_name for tool in harness.chat.session.tools.offered()}

    await harness.call("list_boxes")
    assert "chatlog_list" in offered() and offered().isdisjoint(NAMES)
    await harness.call("describe_tools", names=["chatlog"])
    assert offered().issuperset(NAMES)


async def test_show_and_diff_are_the_commands_results_in_pages(harness, log, run):
    cards = [await harness.call("chatlog.show", chat="garden", page=page) for page in (1, 2)]
    assert [(card["pages"], len(card["files"])) for card in cards] == [(2, 15), (2, 5)]
    assert cards[0]["files"] + cards[1]["files"] == run("show", "garden", "--json").json["files"]
    diffs = [await harness.call("chatlog.diff", chat="garden", page=page) for page in (1, 2)]
    assert diffs[0]["pages"] == 2 and diffs[0]["files"] == 20
    assert diffs[0]["text"] + diffs[1]["text"] == run("diff", "garden").out
    one = await harness.call("chatlog.diff", chat="garden", path="bed7.txt")
    assert one["files"] == 1 and "+kale and leeks in bed 7" in one["text"]


async def test_the_first_call_finds_the_agents_own_chat_in_a_slow_archive(harness, monkeypatch):
    add_to_archive = archive_access._add_to_archive

    def add_slowly(folder):
        time.sleep(1)
        add_to_archive(folder)

    monkeypatch.setattr(archive_access, "_add_to_archive", add_slowly)
    monkeypatch.setattr(archive_access, "_REGISTRATION_WAIT_SECONDS", 60)
    [chat] = (await harness.call("chatlog.list"))["chats"]
    assert chat["name"].startswith("doc/")


async def test_projects_and_the_filters_of_the_list(harness, log):
    projects = (await harness.call("chatlog.projects"))["projects"]
    others = [(p["name"], p["chats"]) for p in projects if p["name"] != "doc"]
    assert others == [("garden", 1), ("tides", 1)]
    for filters, expected in [
        ({"project": "tides"}, ["tides/aaaaaaaa"]),
        ({"since": "2026-03-04"}, ["garden/bbbbbbbb"]),
        ({"until": "2026-03-04"}, ["tides/aaaaaaaa"]),
        ({"file": "bed3.txt"}, ["garden/bbbbbbbb"]),
        ({"branch": "peaks"}, ["tides/aaaaaaaa"]),
        ({"commit": "abc1234"}, []),
        ({"project": "tides", "words": "beds"}, []),
    ]:
        listed = await harness.call("chatlog.list", **filters)
        names = [chat["name"] for chat in listed["chats"] if not chat["name"].startswith("doc/")]
        assert names == expected, filters
    assert "soon" in (await harness.call("chatlog.list", since="soon"))["message"]


async def test_why_and_blame_name_the_chat_and_give_none_of_the_repositorys_text(
    harness, log, repo
):
    answer = await harness.call("chatlog.why", commit="HEAD", repo=str(repo))
    [chat] = answer["chats"]
    assert (chat["name"], chat["addresses"]) == (log.name, [address(log.edit)])
    blamed = await harness.call("chatlog.blame", path="tides.py", repo=str(repo))
    written, by_hand = blamed["ranges"]
    assert (written["first"], written["last"], written["address"]) == (1, 2, address(log.edit))
    assert written["request"] == chat["request"] == "Find the time of high water"
    assert by_hand == {"first": 3, "last": 3, "commit": answer["commit"], "chat": None}
    said = json.dumps([answer, blamed])
    assert "quay" not in said and "read_table" not in said

    arguments = {"path": "tides.py", "repo": str(repo)}
    [only] = (await harness.call("chatlog.blame", **arguments, first=2, last=2))["ranges"]
    assert (only["first"], only["last"]) == (2, 2)
    assert "3 lines" in (await harness.call("chatlog.blame", **arguments, first=4))["message"]
    outside = await harness.call("chatlog.blame", path="../doc/x", repo=str(repo))
    assert "outside the repository" in outside["message"]


async def test_the_agent_needs_approval_for_each_repository(harness, repo, tmp_path):
    other = make_repository(tmp_path / "other", {"a.txt": "a\n"})
    here = step("chatlog.blame", path="tides.py", repo=str(repo))
    elsewhere = step("chatlog.why", commit="HEAD", repo=str(other))
    await harness.play(here, elsewhere, permissions=Permissions())
    assert all("needs a person's approval" in result["message"] for result in harness.results)

    attended = Permissions(attended=True)
    turn = asyncio.create_task(harness.play(here, here, elsewhere, permissions=attended))
    assert str(repo) in (await harness.decide("chat")).question
    assert str(other) in (await harness.decide("never")).question
    assert [call.ok for call in (await turn).tool_calls] == [True, True, False]


@pytest.mark.parametrize("allow_remote", [False, True])
async def test_their_results_go_to_a_remote_model_only_with_consent(
    harness, provider, log, repo, allow_remote
):
    remote = Models(Model("ollama_chat/m:cloud", provider.base("ollama")))
    for name, arguments, sign in [
        ("chatlog_show", {"chat": log.name}, "It is written"),
        ("chatlog_diff", {"chat": log.name}, "read_table"),
        ("chatlog_why", {"commit": "HEAD", "repo": str(repo)}, "time of high water"),
        ("chatlog_blame", {"path": "tides.py", "repo": str(repo)}, "time of high water"),
        ("chatlog_projects", {}, "garden"),
    ]:
        provider.will(calls(name, **arguments), "Done.")
        await harness.say("Look", Permissions(yes=True, allow_remote=allow_remote), models=remote)
        last_message = json.dumps(provider.requests[-1]["messages"][-1])
        assert (sign in last_message) == allow_remote, name


async def test_mcp_reads_only_the_repositories_that_it_was_given(repo, tmp_path, monkeypatch):
    other = make_repository(tmp_path / "other", {"a.txt": "a\n"})
    (repo / "link").symlink_to(other)
    (repo / "inner").mkdir()
    monkeypatch.chdir(repo / "inner")
    async with served() as client:
        for folder in ("", str(repo)):
            _, blamed = await called(client, "chatlog_blame", path="tides.py", repo=folder)
            assert blamed["ranges"][0]["name"] == "tides/aaaaaaaa"
        refusals = [
            await called(client, "chatlog_why", commit="HEAD", repo=str(folder))
            for folder in (other, tmp_path, tmp_path / "missing", repo / "link", "../../other")
        ]
        assert "--repo DIR" in refusals[0][1]["message"] and refusals == refusals[:1] * 5
        failed, _ = await called(client, "chatlog_blame", path="link/a.txt")
        assert failed
    async with served("--repo", repo, "--repo", other) as client:
        failed, answer = await called(client, "chatlog_why", commit="HEAD", repo=str(other))
        assert not failed and answer["chats"] == []
