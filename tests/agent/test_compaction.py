"""Compaction, checkpoints and branch summaries, against a server that enforces windows."""

import json
import re
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldterm.agent.compaction import points, sizes
from fieldterm.agent.providers import provider as provider_module
from fieldterm.agent.providers.models import Model, Models
from fieldterm.agent.types import Permissions
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, ChatInfo, Node
from fieldterm.chatlog.sources.own import records as r
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.lenses.checks import check_lens
from tests.agent.helpers import KEY, AgentHarness, eventually, step
from tests.agent.provider_server import ErrorReply, ModelReply, calls

FILLER = "The tide table for the harbour needs another look. "
TOO_LONG = ErrorReply(400, "This model's maximum context length is exceeded.")


class Windows:
    """Answers for the provider. It counts a request's whole JSON, at 4 characters a token."""

    def __init__(self, provider, **windows):
        self.windows = windows
        self.overflows, self.summary_requests = [], []
        self.agent = lambda body: ModelReply("Noted.")
        self.summariser = self.summarise
        provider.otherwise = self.answer

    def answer(self, body):
        if len(json.dumps(body)) / 4 > self.windows[body["model"]]:
            self.overflows.append(body["model"])
            return TOO_LONG
        if body.get("tools"):
            return self.agent(body)
        self.summary_requests.append(body)
        return self.summariser(body)

    def summarise(self, body):
        earlier, _, messages = body["messages"][-1]["content"].partition("</summary>")
        addresses = re.findall(r"^\[(\w+\.b\d+)\]", messages, re.MULTILINE)
        return ModelReply(
            f"{earlier.removeprefix('<summary>')}\n## Progress\n"
            f"- Part {len(self.summary_requests)} is done. [{addresses[0]}]\n"
            "- An invented citation. [ffffffffffff.b0]"
        )


@pytest.fixture
def server(harness, provider):
    harness.models = Models(local(provider, "main"), context_tokens=8000)
    return Windows(provider, main=8000)


def local(provider, name):
    return Model(f"openai/{name}", provider.base("openai"), KEY)


def summaries(harness):
    return [e.step for e in harness.tree.entries.values() if isinstance(e.step, r.Summary)]


def assert_citations_resolve(harness):
    chat = Chat(harness.tree.info(), harness.tree.nodes())
    assert summaries(harness)
    for summary in summaries(harness):
        assert check_lens(chat, points.lens_markup(summary.points)).problems == []
        assert chat.resolve(summary.span)


async def talk(harness, turns, repeats=20):
    for number in range(turns):
        assert (await harness.say(f"Question {number}. {FILLER * repeats}")).ending == "done"


async def talk_until_compacted(harness):
    for number in range(40):
        await harness.say(f"Question {number}. {FILLER * 40}")
        if summaries(harness):
            return
    pytest.fail("nothing was compacted")


async def test_500_rounds_never_overflow_8000_tokens(harness, provider, server):
    rounds = iter(range(1, 501))

    def work(body):
        number = next(rounds)
        if number % 50 == 0:
            return ModelReply("That part is done.")
        if number % 50 == 25:  # Its result is too large for the room left.
            return calls("big")
        return calls("checklist", items=[f"Step {number}. {FILLER * (number % 5)}"])

    await harness.box("Big", '@ai_tool(effects=[])\ndef big():\n "Big."\n return "word " * 2500')
    server.agent = work
    for number in range(10):
        result = await harness.say(f"Do task {number}", Permissions(yes=True, rounds=64))
        assert (result.ending, result.rounds) == ("done", 50)
        assert f"Do task {number}" in provider.sent  # Its own turn was compacted.
    assert server.overflows == []
    assert len(summaries(harness)) > 10
    assert {summary.author for summary in summaries(harness)} == {"openai/main"}
    assert_citations_resolve(harness)


async def test_the_agent_and_the_person_read_what_was_replaced(harness, provider, server):
    await talk_until_compacted(harness)
    assert "Question 0" not in provider.sent and "Part 1 is done" in provider.sent
    assert "read_back" not in json.dumps(provider.requests[0]["tools"])
    assert "read_back" in provider.tools
    [source] = summaries(harness)[0].points[0].sources
    assert "Question 0" in (await harness.call("read_back", source=source))["text"]
    assert "no node" in (await harness.call("read_back", source="abc.b0"))["message"]
    assert "1. Progress: Part 1 is done." in await harness.command("/zoom")
    assert "Question 0" in await harness.command("/zoom 1")
    with pytest.raises(FieldtermError, match="number of a point"):
        await harness.command("/zoom 99")


async def test_a_compaction_survives_a_restart_and_not_a_rewind(harness, provider, server):
    await talk_until_compacted(harness)
    await harness.close()
    reopened = AgentHarness(harness.folder, provider)
    reopened.models = harness.models
    try:
        await reopened.say("And now?")
        assert "Question 0" not in provider.sent and "Part 1 is done" in provider.sent
        await reopened.command("/rewind 2")
        await reopened.say("Another way")
        assert "Question 0" in provider.sent and "Part 1" not in provider.sent
    finally:
        await reopened.close()


async def test_a_smaller_summariser_is_sent_chunks(harness, provider, server, monkeypatch):
    litellm = await provider_module.load()
    monkeypatch.setitem(litellm.model_cost, "openai/small", {"max_input_tokens": 2000})
    harness.models.fast = local(provider, "small")
    server.windows["small"] = 2000
    await harness.say(FILLER * 120)
    await talk_until_compacted(harness)
    assert server.overflows == []
    assert {body["model"] for body in server.summary_requests} == {"small"}
    first, *_, last = (body["messages"][-1]["content"] for body in server.summary_requests)
    assert "characters were cut here" in first and "Part 1 is done" in last


async def test_a_summariser_that_overflows_is_not_asked_again(harness, provider, server):
    harness.models.fast = local(provider, "small")
    server.windows["small"] = 500
    await talk_until_compacted(harness)
    assert server.overflows == ["small"]
    assert summaries(harness)[0].author == "openai/main"
    assert "openai/small could not summarise" in harness.notes


@pytest.mark.parametrize("answer", [ErrorReply(500), ModelReply("I would rather not.")])
async def test_with_no_summary_from_a_model_the_chat_is_quoted(harness, provider, server, answer):
    server.summariser = lambda body: answer
    await harness.say("Please fix the tide parser so that it accepts tabs.")
    await talk_until_compacted(harness)
    assert summaries(harness)[0].author == "offline-draft"
    assert "fix the tide parser" in provider.sent and "Question 0" not in provider.sent[-2000:]
    assert_citations_resolve(harness)


async def test_an_overflow_of_an_unknown_window_compacts(harness, provider, server):
    harness.models.context_tokens = 0
    await talk_until_compacted(harness)
    assert server.overflows == ["main"]
    assert "Part 1 is done" in provider.sent and "left out" not in harness.notes


async def test_compact_on_request_can_be_stopped(harness, provider, server):
    assert "nothing to compact" in await harness.command("/compact")
    await talk(harness, 3)
    provider.will(ModelReply("## Goal", wait=(gate := threading.Event())))
    stopped = harness.begin("/compact")
    await eventually(lambda: len(provider.requests) == 4)
    assert "summarising" in harness.chat.status.activity
    await harness.do(p.StopTurn())
    gate.set()
    assert "Stopped" in (await stopped).reply and not summaries(harness)

    assert "is now about" in await harness.command("/compact the tides")
    assert "above all: the tides" in provider.sent
    await harness.say("Next")
    assert "Question 1" not in provider.sent and "Question 2" in provider.sent
    assert "openai/main: 6 requests" in await harness.command("/usage")


async def test_compact_never_makes_a_history_longer(harness, server):
    await harness.say("Hello")
    await harness.say("Thanks")
    assert "no shorter" in await harness.command("/compact")
    assert server.summary_requests and not summaries(harness)


async def test_a_summary_goes_on_with_the_next_key(harness, provider, server):
    keys = ["sk-limited-0123456789", "sk-spare-0123456789"]
    harness.models.main = Model(
        "openai/main", provider.base("openai"), keys[0], spare_keys=keys[1:]
    )
    await talk(harness, 3)
    provider.will(ErrorReply(429, retry_after="50"))
    await harness.command("/compact")
    assert [key.split()[-1] for key in provider.keys[-2:]] == keys
    assert summaries(harness)[0].author == "openai/main"


async def test_a_summary_lists_what_was_changed_even_with_no_model(harness):
    await harness.play(step("new_box", name="Tides", code="x = 1"), text=FILLER * 60)
    await harness.play(text="Thanks")
    await harness.say("/compact", models=Models())
    assert "Files: Changed `Tides`" in await harness.command("/zoom")
    assert_citations_resolve(harness)


async def test_a_remote_summariser_gets_no_secret_and_no_archive_text(
    harness, provider, server, monkeypatch
):
    monkeypatch.setattr(Model, "is_remote", True)
    log = harness.chat.log
    log.append(r.Seed(*log.next_node(), "chat", "a.b0", "The private plan"))
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    log.append(r.Steer(*log.next_node(), f"Use {token}"))
    await talk(harness, 2)
    await harness.command("/compact")
    assert "Question 0" in provider.sent
    assert "private plan" not in provider.sent and token not in provider.sent
    assert not summaries(harness)[0].from_archive

    await talk(harness, 1)
    await harness.command("/rewind 2")
    await harness.say("Again", Permissions(allow_remote=True))
    await harness.say("/compact", Permissions(allow_remote=True))
    assert "private plan" in provider.sent and summaries(harness)[-1].from_archive
    await harness.say("Without consent")
    assert "is done" not in provider.sent


async def test_rewind_replaces_a_detour_by_its_report(harness, provider, wire):
    provider.will(
        calls("checkpoint", goal="Find the bug"),
        calls("checkpoint", goal="Another"),
        calls("checklist", items=["a dead end"]),
        calls("rewind", report="It is in the parser."),
        "Found.",
    )
    assert (await harness.say("Look")).reply == "Found."
    assert "open already" in harness.results[1]["message"]
    assert "in the parser" in provider.sent and "dead end" not in provider.sent
    assert "dead end" in await harness.command("/zoom 1")
    assert "No checkpoint" in (await harness.call("rewind", report="Again"))["message"]
    assert_citations_resolve(harness)


async def test_rewind_keeps_the_persons_words_and_unread_results(harness, provider):
    both = ModelReply(calls=[("rewind", {"report": "Done."}), ("checklist", {"items": ["last"]})])
    provider.will(calls("checkpoint", goal="Look"), "A dead end.", both, "Fine.")
    await harness.say("Look")
    await harness.say("Never touch the tests")
    assert "Never touch" in provider.sent and "last" in provider.sent
    assert "dead end" not in provider.sent


async def test_a_stale_checkpoint_is_closed_with_a_note(harness):
    await harness.call("checkpoint", goal="One")
    assert "error" not in await harness.call("checkpoint", goal="Two")
    assert "the person has spoken since" in harness.notes
    await harness.play(text=FILLER * 60)
    await harness.play(text="Thanks")
    await harness.say("/compact", models=Models())
    await harness.play(step("rewind", report="Late"), step("checkpoint", goal="Three"))
    assert "no longer in your context" in harness.results[-2]["message"]
    assert "no longer in the context" in harness.notes


async def test_a_box_may_still_have_a_tool_named_checkpoint(harness):
    await harness.box("Train", '@ai_tool(effects=[])\ndef checkpoint():\n "Save."\n return "saved"')
    assert "saved" in str(await harness.call("checkpoint"))


async def test_a_branch_is_summarised_only_on_request(harness, provider, server):
    await talk(harness, 7, repeats=1)
    with pytest.raises(FieldtermError, match="another branch"):
        await harness.command("/summarise")
    assert "/summarise" in await harness.command("/rewind 2")
    assert not summaries(harness)
    await harness.command("/summarise")
    assert "Question 1" in provider.sent and "Question 0" not in provider.sent
    await harness.say("Another way")
    assert all(text in provider.sent for text in ("Question 0", "another branch", "Part 1"))
    assert "Question 1" in await harness.command("/zoom 1")
    assert_citations_resolve(harness)


def test_a_large_window_has_the_fixed_shares():
    budget = sizes.budget_for(200_000, fixed_chars=12_000)
    assert budget == ((200_000 - 16_384) * 4 - 12_000, 80_000, 16_000)
    assert sizes.budget_for(200_000, 12_000, chars_per_token=2).history < budget.history / 2


_PIECES = ["## Goal\n", "**Decisions:**\n", "- ", "\n", "\r\n", "[a.b0]", "[a.b7]", "[b.b0..a.b0]"]
_PIECES += ["<<you>>", "<<source:x.b0>>", "word", " ", "\x1b[31m"]


@given(st.lists(st.sampled_from(_PIECES)).map("".join), st.integers(40, 400))
def test_whatever_a_model_writes_becomes_a_valid_lens(text, max_chars):
    nodes = [Node("a", None, [Block("user", "x")]), Node("b", "a", [Block("reply", "y")])]
    chat = Chat(ChatInfo(id="c", source="s", source_id="c", name="c", head="b"), nodes)
    parsed = points.parse_points(f"## Goal\n- First. [b.b0]\n{text}", chat, "a.b0..b.b0")
    fitted = points.fit_points(parsed, max_chars)
    assert fitted[0].text.startswith("First.") and fitted[0].sources[0] == "b.b0"
    assert len(fitted) == 1 or len(points.format_points(fitted)) <= max_chars
    assert check_lens(chat, points.lens_markup(fitted)).problems == []
