import json

from fieldterm.agent.templates import prompt
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.related import related_chats
from fieldterm.chatlog.sources.links import links_in
from fieldterm.screens.reader.screen import ReaderScreen
from tests.chatlog.attribution.history import DAY, HEIGHT, CodingLog
from tests.claude_logs import START, address
from tests.screens.driver import run_app

PLAN = "# Plan: Slack water\n\n1. Find the turning points.\n2. Test them.\n"
FOOTER = (
    "\n\nIf you need specific details from before exiting plan mode, read the full transcript at:"
    " /home/someone/.claude/projects/tides/{}.jsonl"
)


def chat(letter, days=0, files=(), request="Work on it.", **options):
    log = CodingLog(letter * 8, request, START + days * DAY, **options)
    log.edits = [log.append(path, HEIGHT) for path in files]
    log.reply("Done.")
    return log


def index(run, home, *logs):
    for log in logs:
        log.write(home)
    assert run("index").code == 0


def relations(archive, log):
    found = related_chats(archive, archive.find(log.name))
    return [(related.chat.name, related.relation) for related in found]


def test_a_plan_and_the_chat_that_carries_it_out_lead_to_each_other(run, home, archive):
    planner = chat("a", files=["tides.py"])
    proposal = address(planner.call("ExitPlanMode", plan=PLAN))
    handover = f"Implement the following plan:\n\n{PLAN}{FOOTER.format('unknown')}"
    builder = chat("b", 1, ["tides.py"], handover)
    other = chat("c", 2, request="Implement the following plan:\n\n# Plan: Rye\n")
    index(run, home, planner, builder, other)
    assert relations(archive, planner) == [(builder.name, "implementation")]
    assert relations(archive, other) == []
    [found] = json.loads(run("related", builder.name, "--json").out)
    assert (found["name"], found["relation"], found["address"]) == (planner.name, "plan", proposal)
    assert "wrote the plan that this chat carries out" in run("related", builder.name).out

    assert run("forget", planner.name, "--yes").code == 0
    assert relations(archive, builder) == []


def test_a_named_log_is_the_origin_unless_the_person_only_quotes_its_name(run, home, archive):
    first = chat("a")
    index(run, home, first)
    footer = FOOTER.format(archive.find(first.name).source_id)
    second = chat("b", 1, request=f"Implement the following plan:\n\n{PLAN}{footer}")
    index(run, home, second, chat("c", 2, request=f"What does this mean?{footer}"))
    assert relations(archive, first) == [(second.name, "continuation")]
    assert relations(archive, second) == [(first.name, "origin")]


def test_a_fork_is_not_taken_for_the_other_end_of_a_plan_that_it_copied(run, home, archive):
    original = chat("a", files=["tides.py"])
    original.call("ExitPlanMode", plan=PLAN)
    original.user(f"Implement the following plan:\n\n{PLAN}")
    original.reply("Built.", usage=(10, 5))
    fork = CodingLog("bbbbbbbb", start=START + DAY)
    fork.records = [record | {"sessionId": fork.session} for record in original.records]
    fork.last = original.last
    fork.user("Try it another way.")
    fork.reply("Tried.")
    index(run, home, original, fork)
    assert relations(archive, original) == [(fork.name, "fork")]
    assert relations(archive, fork) == [(original.name, "original")]


def test_a_file_that_few_chats_changed_counts_most(run, home, archive):
    this = chat("a", 0, ["README.md", "src/slack.py"])
    near, far = chat("b", 1, ["README.md"]), chat("c", 5, ["README.md"])
    rare = chat("d", 9, ["other.py", "src/slack.py"])
    same_name = chat("e", 1, ["tests/slack.py"])
    elsewhere = chat("f", 1, ["README.md"], project="bakery")
    index(run, home, this, near, far, rare, same_name, elsewhere)
    found = related_chats(archive, archive.find(this.name))
    assert [related.chat.name for related in found] == [rare.name, near.name, far.name]
    assert (found[0].reason, found[0].address) == ("also changed slack.py", rare.edits[1])


async def test_a_key_lists_them_and_opens_one_at_its_edit(run, home, archive):
    earlier = chat("b", -1, ["tides.py"], "Interpolate the height.")
    index(run, home, chat("a", 0, ["tides.py"]), earlier)
    async with run_app(archive) as app:
        await app.press("enter", "m")
        assert "Interpolate the height." in app.text and "also changed tides.py" in app.text
        await app.press("enter")
        assert isinstance(app.screen, ReaderScreen)
        assert app.screen.transcript.address == earlier.edits[0]


def test_a_sub_agents_edits_count_for_its_chat(run, home, archive):
    this, other = chat("a", 0, ["tides.py"]), chat("b", 1)
    helper = chat("b", 1, ["tides.py"], agent="f00dcafe")
    index(run, home, this, other, helper)
    assert relations(archive, this) == [(other.name, "files")]
    assert relations(archive, other) == [(this.name, "files")]
    assert relations(archive, helper) == [(other.name, "parent"), (this.name, "files")]


def test_the_agents_continuation_of_a_chat_names_its_origin():
    seed = prompt("seed", chat="c0ffee", address="a1.b0", name="tides/a", title="Tides", text="…")
    assert list(links_in(Block("context", seed))) == [("origin", "c0ffee")]
