"""Sub-agents, run by the real loop against the provider server."""

import asyncio
import json
import re
import threading
from contextlib import suppress

import pytest

from fieldterm.agent.children import remote
from fieldterm.agent.children.output import kept_part
from fieldterm.agent.identity import RUNNING_CHAT
from fieldterm.agent.mail.message import Message
from fieldterm.agent.providers.models import Model
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.tools.definition import ToolResult, tool
from fieldterm.agent.types import Permissions
from fieldterm.chatlog.redaction import Redactor
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.folders import config_folder
from fieldterm.screens.agent.header import chat_usage
from tests.agent.helpers import ATTENDED, KEY, YES, AgentHarness, eventually
from tests.agent.provider_server import ErrorReply, ModelReply, calls


class Team:
    """Plans each chat's replies apart. A child goes by the first word of its task."""

    def __init__(self, harness):
        self.harness, self.plans, self.requests, self.gates = harness, {}, {}, []
        harness.provider.otherwise = self._answer

    def _answer(self, body):
        task = re.search(r"Your task: (\w+)", json.dumps(body["messages"][1:2]))
        name = task[1] if task else "parent"
        self.requests.setdefault(name, []).append(body)
        answer = self.plans[name].pop(0) if self.plans.get(name) else "Noted."
        return ModelReply(answer) if isinstance(answer, str) else answer

    def will(self, **plans):
        self.plans |= plans

    def held(self, answer):
        """Make a reply wait until `answer.wait` is set."""
        answer.wait = threading.Event()
        self.gates.append(answer.wait)
        return answer

    def sent(self, name):
        return json.dumps(self.requests.get(name, [{}])[-1].get("messages"), ensure_ascii=False)

    def tools(self, name):
        return {each["function"]["name"] for each in self.requests[name][-1]["tools"]}

    def begin(self, *tasks, permissions=YES, before=(), **arguments):
        tasks = [{"task": task} if isinstance(task, str) else task for task in tasks]
        self.will(parent=[*before, calls("task", tasks=tasks, **arguments)])
        return self.harness.begin("Delegate", permissions)

    async def run(self, *tasks, **arguments):
        assert (await self.begin(*tasks, **arguments)).ending == "done"
        return self.harness.results[-1]["results"]

    async def call(self, name, /, **arguments):
        self.will(parent=[calls(name, **arguments)])
        await self.harness.say("Go on")
        return self.harness.results[-1]

    @property
    def children(self):
        return self.harness.chat.session.children.list()

    async def states(self, *states):
        await eventually(lambda: [child.state for child in self.children] == list(states))

    async def parent_hears(self, text):
        await eventually(lambda: text in self.sent("parent") and not self.harness.chat.is_busy)


@pytest.fixture
def team(harness):
    yield (made := Team(harness))
    for gate in made.gates:
        gate.set()


@pytest.fixture
def repo(tmp_path):
    (root := tmp_path / "repo").mkdir()
    return root


def in_repo(root, **more):
    return Permissions(scope=Scope(str(root), write=("**",)), **more)


def reply(text):
    return calls("reply", text=text)


def write(path):
    return calls("repo_write", path=path, content="x")


def add_tool(harness, function):
    harness.chats._host.add_tools([tool(function, "test", "AGENT_STATE")])


async def test_three_children_interleave_one_fails_and_the_archive_shows_them(harness, team, run):
    everyone_is_here = asyncio.Barrier(3)
    identities = {}

    async def meet(context, name: str):
        await everyone_is_here.wait()
        identities[name] = RUNNING_CHAT.get()
        return ToolResult({})

    add_tool(harness, meet)
    team.will(
        ant=[calls("meet", name="ant"), reply("six legs")],
        bee=[calls("meet", name="bee"), ErrorReply(400, "the hive is shut")],
        cat=[calls("meet", name="cat"), reply("four legs")],
    )
    ant, bee, cat = await team.run("ant", "bee", "cat", context="Count legs.")

    assert (ant["output"], bee["state"], cat["output"]) == ("six legs", "failed", "four legs")
    assert "the hive is shut" in bee["error"] and harness.chat.last_end is None
    assert "Count legs." in team.sent("cat") and "Delegate" not in team.sent("cat")
    parent = harness.tree.info().id
    assert identities == {child.title: (child.key, child.chat, parent) for child in team.children}
    assert not {"task", "ask_user"} & team.tools("ant") and "reply" in team.tools("ant")
    assert not {"task", "reply"} & team.tools("parent")

    def command(*arguments):
        return asyncio.to_thread(lambda: run(*arguments).out)

    await command("index", str(harness.folder / "chats"))
    assert "bee" not in await command("list")
    listed = await command("list", "--all")
    assert all(name in listed for name in ("ant", "bee", "cat"))
    trajectory = json.loads(await command("export", parent, "--format", "atif"))
    titles = {each["extra"]["fieldterm"]["title"] for each in trajectory["subagent_trajectories"]}
    assert titles == {"ant", "bee", "cat"}
    assert "subagent_trajectory_ref" in json.dumps(trajectory["steps"])


async def test_a_bad_item_fails_alone_and_a_missing_reply_is_told(team):
    team.will(quiet=["Just words."])
    unknown, bad_schema, quiet = await team.run(
        {"task": "a", "type": "wizard"},
        {"task": "b", "schema": {"type": "nothing"}},
        {"task": "quiet", "type": "General-Purpose"},
    )
    assert "no type 'wizard'" in unknown["error"] and "explore" in unknown["error"]
    assert "not a JSON Schema" in bad_schema["error"]
    assert quiet["output"] == "Just words." and "without calling reply" in quiet["note"]


async def test_a_reply_that_misses_its_schema_gets_one_more_try(team):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    team.will(
        learns=[reply('{"n": "two"}'), reply('```json\n{"n": 2}\n```')],
        never=[reply("two"), reply("{}"), reply('{"n": 2}')],
        refers=[reply("{}")],
    )
    learns, never, refers = await team.run(
        {"task": "learns", "schema": schema},
        {"task": "never", "schema": schema},
        {"task": "refers", "schema": {"$ref": team.harness.provider.base("openai") + "/models"}},
    )
    assert learns["output"] == '{"n": 2}' and "$.n: 'two' is not" in team.sent("learns")
    assert "'n' is a required property" in never["error"] and len(team.requests["never"]) == 2
    assert "which is not in it" in refers["error"] and None not in team.harness.provider.keys


async def test_long_output_is_kept_up_to_its_limits_and_read_in_pages(harness, team):
    team.will(long=[reply("\n" * 4999 + "last kept\ndropped")])
    [result] = await team.run("long")
    assert len(result["output"]) == 5000 and "offset=5000" in result["more"]
    last = await team.call("task_observe", id=result["id"], offset=5000)
    assert last["output"] == "ast kept" and "more" not in last


def test_output_is_cut_between_characters():
    assert kept_part("€" * 200_000, Redactor()) == "€" * 166_666


async def test_a_role_applies_only_if_it_is_set(harness, team):
    harness.models.max_output_tokens = 777
    harness.models.roles = {
        "smol": [Model("openai/gpt-4o-mini", harness.models.main.api_base, KEY)]
    }
    await team.run({"task": "look", "type": "explore"}, {"task": "judge", "type": "review"})
    look, judge = team.requests["look"][0], team.requests["judge"][0]
    assert (look["model"], judge["model"]) == ("gpt-4o-mini", "gpt-4o")
    assert 777 in judge.values()


async def test_a_type_and_the_parents_switches_only_take_tools_away(harness, team, repo):
    (folder := repo / ".claude/agents").mkdir(parents=True)
    (folder / "docs.md").write_bytes(
        b"\xef\xbb\xbf---\r\nname: scribe\r\ntools: Read, Write, Bash\r\n---\r\nWrite in verse."
    )
    (folder / "torn.md").write_text("---\ntools: [\n---\n")
    team.will(look=[write("a.txt")], poem=[calls("bash", command="touch b.txt")])
    permissions = in_repo(repo, yes=True, withheld=["repo.read"])
    await harness.say("/tools off bash", permissions)
    *_, torn = await team.run(
        {"task": "look", "type": "Explore"},
        {"task": "poem", "type": "scribe"},
        {"task": "c", "type": "torn"},
        permissions=permissions,
    )
    assert team.tools("poem") == {"repo_write", "reply", "describe_tools", "read_result"}
    assert "Write in verse." in team.sent("poem") and "switched off" in team.sent("poem")
    assert "repo_search" in team.tools("look") and "no tool 'repo_write'" in team.sent("look")
    assert not list(repo.glob("*.txt")) and "torn.md: line" in torn["error"]


async def test_childrens_questions_reach_the_person_one_at_a_time(harness, team, repo):
    team.will(**{name: [write(f"{name}.txt")] for name in ("a", "b", "c")})
    turn = team.begin("a", "b", "c", permissions=in_repo(repo, attended=True))
    await eventually(lambda: [c.activity for c in team.children] == ["calling repo.write"] * 3)
    await eventually(harness.chats.asking)
    assert list(harness.chats.asking()) == ["document"]
    assert sorted(child.state for child in team.children) == ["asking", "running", "running"]
    refused = await harness.decide("no")
    await harness.decide("chat")  # This also answers the third, which was already in the queue.
    await turn
    name = re.match(r"Sub-agent '(\w)': Let repo.write", refused.question)[1]
    assert {path.stem for path in repo.iterdir()} == {"a", "b", "c"} - {name}


async def test_no_message_to_a_child_gives_it_more_than_its_parent_has(harness, team, repo):
    team.will(a=[write("a.txt"), "Refused.", write("a.txt"), "Refused again."])
    await team.run("a", permissions=in_repo(repo))
    key = team.children[0].key
    result = await harness.say("Try again", in_repo(repo, yes=True, mode="yolo"), box=key)
    assert result.reply == "Refused again." and not list(repo.iterdir())
    with pytest.raises(FieldtermError, match="parent's mode"):
        await harness.say("/mode yolo", box=key)
    with pytest.raises(FieldtermError, match="follows its parent"):
        await harness.say("/sandbox off", box=key)
    await team.parent_hears("Refused again.")
    with suppress(FieldtermError):  # So short a chat may have nothing to summarise.
        await harness.say("/compact", box=key)
    await team.states("done")


async def test_the_parents_flags_do_not_approve_what_another_agents_mail_asks(harness, team, repo):
    team.will(a=[write("a.txt"), reply("written"), write("b.txt"), reply("not written")])
    await team.run("a", permissions=in_repo(repo, mode="yolo"))
    incoming = harness.chats.chat_for(team.children[0].key).session.incoming
    incoming.put(Message(text="Write another.", sender="peer"))
    await team.parent_hears("not written")
    assert [path.name for path in repo.iterdir()] == ["a.txt"]


async def test_the_parents_sandbox_carries_over(harness, team, repo):
    async def profile(context):
        return ToolResult({"profile": f"<{context.scope.sandbox}>"})

    add_tool(harness, profile)
    harness.chat.session.sandbox._name = "chosen"
    team.will(a=[calls("profile")])
    await team.run("a", permissions=in_repo(repo))
    assert "<chosen>" in team.sent("a")


@pytest.mark.parametrize("answer", ["chat", "never"])
async def test_archive_text_needs_consent_on_its_way_down_and_up(
    harness, team, monkeypatch, answer
):
    async def quote(context):
        context.from_archive = True
        return ToolResult({"text": "an old chat"})

    add_tool(harness, quote)
    base = harness.models.main.api_base
    harness.models.roles = {"smol": [Model("openai/gpt-4o-mini", base, KEY)]}
    monkeypatch.setattr(Model, "is_remote", property(lambda model: "mini" in model.name))
    task = {"task": "far, about an old chat", "type": "explore"}
    turn = team.begin(task, permissions=ATTENDED, before=[calls("quote")])
    assert "Send text from your archive" in (await harness.decide(answer)).question
    assert (await turn).left_machine == (answer == "chat")
    far = [body for body in harness.provider.requests if "mini" in body["model"]]
    assert ("an old chat" in json.dumps(far)) == (answer == "chat")

    await harness.say("/new")
    team.will(near=[calls("quote"), reply("it said so")])
    await team.run("near")
    *_, result = (r for e in harness.tree.path_to(harness.tree.head) for r in e.results.values())
    assert result.from_archive


async def test_a_childs_edits_and_cost_count_for_its_parent(harness, team, repo):
    (repo / "a.txt").write_text("before")
    permissions = in_repo(repo, yes=True)
    team.will(a=[calls("repo_patch", path="a.txt", old="before", new="after"), write("b.txt")])
    team.will(box=[calls("new_box", name="Made", code="1")])
    await team.run("a", "box", permissions=permissions)
    assert (repo / "a.txt").read_text() == "after" and harness.names == ["Made"]
    own = sum(node.usage.cost for node in harness.tree.nodes() if node.usage)
    theirs = sum(child.cost for child in team.children)
    assert theirs > 0 and chat_usage(harness.tree).cost == pytest.approx(own + theirs)

    await harness.say("/rewind", permissions)
    await harness.say("/undo-edits", permissions)
    assert {path.name: path.read_text() for path in repo.iterdir()} == {"a.txt": "before"}
    assert harness.names == []


async def test_a_background_child_is_steered_and_its_result_wakes_the_parent(harness, team):
    first = team.held(calls("scratchpad"))
    team.will(slow=[first, reply("finished at last")])
    [started] = await team.run("slow", background=True)
    await eventually(lambda: "slow" in team.requests)
    assert harness.chat.status.children == 1 and harness.chats.busy()
    with pytest.raises(FieldtermError, match="Wait for 1 sub-agent"):
        await harness.say("/rewind")
    await team.call("task_send", id=started["id"], text="use blue")
    await harness.do(p.SteerChild(started["id"], "and green"))
    assert "Your task" in (await team.call("task_observe", id=started["id"]))["latest_steps"][0]
    first.wait.set()
    await team.parent_hears("finished at last")
    assert "use blue" in team.sent("slow") and "and green" in team.sent("slow")
    assert team.sent("parent").count("finished at last") == 1 and not harness.chats.busy()


async def test_a_message_ends_a_blocking_call_and_the_work_goes_on(harness, team):
    held = team.held(reply("late"))
    team.will(slow=[held], quick=[reply("early")])
    turn = team.begin("slow", "quick")
    await team.states("running", "done")
    await harness.say("How is it going?")
    await turn
    slow, quick = harness.results[-1]["results"]
    assert (slow["state"], quick["output"]) == ("running", "early")
    held.wait.set()
    await team.parent_hears("> late")
    assert "> early" not in team.sent("parent")


async def test_children_queue_for_a_place_and_stop_with_the_blocking_call(harness, team):
    names = [f"n{number}" for number in range(6)]
    team.will(**{name: [team.held(reply("never"))] for name in names})
    turn = team.begin(*names)
    await team.states(*["running"] * 4, "queued", "queued")
    await harness.do(p.CancelChild(team.children[0].id))
    await team.states("cancelled", *["running"] * 4, "queued")
    await harness.do(p.StopTurn())
    assert (await turn).ending == "stopped"
    assert [item["state"] for item in harness.results[-1]["results"]] == ["cancelled"] * 6
    assert "n5" not in team.requests and not harness.chats.busy()


async def test_the_person_lists_and_cancels_children_with_a_command(harness, team):
    config_folder().mkdir(parents=True, exist_ok=True)
    (config_folder() / "settings.toml").write_text("max_sub_agents = 1")
    team.will(a=[reply("all of it")], b=[team.held(reply("never"))])
    await team.run("a", "b", "c", background=True)
    await team.states("done", "running", "queued")
    await team.parent_hears("all of it")
    assert "c (task, queued)" in await harness.command("/agents")
    assert (await harness.command(f"/agents {team.children[0].id}")).endswith("\n\nall of it")
    assert await harness.command("/agents cancel") == "Cancelled 2 sub-agents."
    with pytest.raises(FieldtermError, match="This chat has: task-"):
        await harness.command("/agents send x hello")
    await harness.say("And now?")
    assert team.sent("parent").count("State: cancelled") == 2


async def test_mail_wakes_a_finished_child_and_a_wake_that_fails_retires_it(harness, team):
    team.will(a=[reply("one"), reply("two"), ErrorReply(400, "gone")])
    [result] = await team.run("a")
    incoming = harness.chats.chat_for(team.children[0].key).session.incoming
    incoming.put(Message(text="Anything else?", sender="peer"))
    await team.parent_hears("> two")
    await team.call("task_send", id=result["id"], text="More")
    await team.parent_hears("State: retired")
    assert "is retired" in (await team.call("task_send", id=result["id"], text="Hi"))["message"]
    assert len(team.requests["a"]) == 3


async def test_children_outlast_the_engine(harness, team):
    team.will(a=[reply("remember the owl"), reply("still here")], b=[team.held(reply("never"))])
    await team.run("a", "b", background=True)
    await team.parent_hears("remember the owl")
    await harness.close()

    team.harness = again = AgentHarness(harness.folder, harness.provider)
    try:
        a, b = await again.do(p.ListChildren())
        assert (a.state, b.state) == ("done", "failed") and "engine stopped" in b.problem
        assert (await again.do(p.ReadChat(a.key))).title == "a"
        with pytest.raises(FieldtermError, match="no sub-agent"):
            await again.do(p.ReadChat("document.task-00"))
        await team.call("task_send", id=a.id, text="Are you there?")
        await team.parent_hears("still here")
        assert "remember the owl" in team.sent("a")
    finally:
        await again.close()


class Echo:
    def __init__(self, name):
        self.name = name

    async def approve(self, text, context):
        if self.name == "barred":
            raise FieldtermError("Not allowed.")

    async def ask(self, text):
        if self.name == "dead":
            raise ConnectionResetError("The peer has gone.")
        return text.upper()


async def test_another_kind_of_child_plugs_in(team, monkeypatch):
    monkeypatch.setitem(remote.KINDS, "echo", f"{__name__}:Echo")
    tasks = [{"task": "hello", "type": f"echo:{name}"} for name in ("live", "dead", "barred")]
    live, dead, barred = await team.run(*tasks)
    assert live["output"] == "YOUR TASK: HELLO"
    assert "peer has gone" in dead["error"] and barred["error"] == "Not allowed."
    await team.call("task_send", id=live["id"], text="again")
    await team.parent_hears("SAYS: AGAIN")
