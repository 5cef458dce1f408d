"""What each provider's API demands of us, and how its failures are read."""

import json
import threading
import time
from email.utils import formatdate

import pytest
from msgspec.structs import replace

from fieldterm.agent.providers.models import Model
from fieldterm.agent.providers.provider import load_context_tokens
from fieldterm.agent.types import CallSummary, Permissions
from fieldterm.engine import protocol as p
from fieldterm.settings import save_setting
from tests.agent.helpers import COUNTER, NAMES, eventually
from tests.agent.provider_rules import INVALID_SIGNATURE, claude_blocks, claude_cached_prefixes
from tests.agent.provider_server import ErrorReply, ModelReply, calls
from tests.agent.test_loop import PICTURE, ledger

TWO_CALLS = [("list_boxes", {}), ("scratchpad", {"text": "tides"})]


def kinds_from_claude(request):
    return [block["type"] for role, block, _ in claude_blocks(request) if role == "assistant"]


@pytest.mark.parametrize("api", NAMES)
async def test_every_api_takes_our_history_over_several_tool_turns(harness, provider, api):
    harness.models = harness.models_for(api)
    for number in range(3):
        provider.will(
            ModelReply("Looking. ", TWO_CALLS, thinking="Hm."), calls("list_boxes"), "Done."
        )
        report = await harness.say(f"Question {number}")
        assert (report.reply, report.problem, len(report.tool_calls)) == ("Done.", "", 3)
    assert len(provider.requests) == 9


async def test_claudes_thinking_goes_back_in_its_place(harness, provider):
    provider.will(ModelReply("Looking.\n", TWO_CALLS, thinking="Hm."), calls("list_boxes"), "Done.")
    await harness.say("Look", models=harness.models_for("anthropic"))
    first = ["thinking", "text", "tool_use", "thinking", "tool_use"]
    assert kinds_from_claude(provider.requests[-1]) == [*first, "thinking", "tool_use"]


async def test_claude_is_sent_no_thinking_from_before_a_change(harness, provider):
    harness.models = harness.models_for("anthropic")
    await harness.box("Red", PICTURE)
    await harness.do(p.NewBox("Counter", COUNTER))
    await harness.box("Long", "print('word ' * 1500)")
    for change in (
        calls("view_output", box="Red"),
        calls("describe_tools", names=["write_guide"]),
        calls("run_box", box="Counter"),
    ):
        provider.will(change, calls("list_boxes"), "Done.")
        assert (await harness.say("Go")).reply == "Done."
        assert kinds_from_claude(provider.requests[-1])[-2:] == ["thinking", "tool_use"]
        (harness.folder / "AGENTS.md").write_text(f"Rule {len(provider.requests)}")
    assert len(provider.requests) == 9
    save_setting("auto_compact", False)
    provider.max_history_chars = 5000
    provider.will(calls("read_output", box="Long"), calls("list_boxes"), "Fits.")
    assert (await harness.say("Read")).reply == "Fits."
    assert "will be left out" in harness.notes and "results are cut" in harness.notes


async def test_thinking_that_is_refused_anyway_is_dropped_for_good(harness, provider):
    refusal = ErrorReply(400, INVALID_SIGNATURE)
    provider.will(calls("list_boxes"), refusal, calls("list_boxes"), "Done.")
    assert (await harness.say("Go", models=harness.models_for("anthropic"))).reply == "Done."
    assert kinds_from_claude(provider.requests[2]) == ["tool_use"]
    assert kinds_from_claude(provider.requests[3]) == ["tool_use", "thinking", "tool_use"]


async def test_claudes_cache_serves_earlier_turns_and_rounds(harness, provider):
    harness.models = harness.models_for("anthropic")
    await harness.box("Red", PICTURE)
    for number in range(4):
        provider.will(calls("view_output", box="Red"), f"Answer {number}")
        await harness.say(f"Question {number}")
    marked = [claude_cached_prefixes(request) for request in provider.requests]
    for turn in (2, 3):
        request = 2 * turn
        served = max(
            end for prefix, end in marked[request].items() if prefix in marked[request - 1]
        )
        assert (
            claude_blocks(provider.requests[request])[served - 1][1]["text"] == f"Answer {turn - 2}"
        )
    assert all(claude_blocks(request)[-1][2] for request in provider.requests)


@pytest.mark.parametrize(("setting", "window"), [(0, 32_000), (9000, 9000)])
async def test_ollama_is_told_the_window_that_sizes_stretches(harness, provider, setting, window):
    fallback = harness.models_for("anthropic").main
    models = harness.models_for("ollama", context_tokens=setting, fallback=fallback)
    provider.will("Hi.")
    await harness.say("Hello", models=models)
    assert provider.requests[0]["options"]["num_ctx"] == window
    assert provider.requests[0]["truncate"] is False
    assert await load_context_tokens(models) == window


async def test_we_shorten_a_history_before_ollama_would(harness, provider):
    save_setting("auto_compact", False)
    harness.models = harness.models_for("ollama", context_tokens=6000)
    provider.otherwise = lambda body: ModelReply("Noted.")
    for number in range(8):
        assert (await harness.say(f"Question {number} {'padding ' * 400}")).reply == "Noted."
    assert len(provider.requests) == 8 and "will be left out" in harness.notes
    assert "Question 7" in provider.sent and "Question 0" not in provider.sent
    report = await harness.say("word " * 8000)
    assert "--context" in report.problem and len(provider.requests) == 8


async def test_an_overflow_that_only_ollama_can_see_is_understood(harness, provider):
    provider.max_history_chars = 100
    assert (
        await harness.say("Hello", models=harness.models_for("ollama"))
    ).error_kind == "overflow"


async def test_a_caller_sets_the_effort_and_is_told_of_a_cut_reply(harness, provider):
    provider.will(ModelReply("Half a", finish="length"), "Whole.")
    harness.models = harness.models_for("ollama", max_output_tokens=50)
    report = await harness.say("Sum up", Permissions(reasoning_effort="none"))
    assert report.cut_short and "cut this reply short" in harness.notes
    assert provider.requests[0]["think"] is False
    assert not (await harness.say("Again")).cut_short


@pytest.mark.parametrize("api", ["anthropic", "openai", "openrouter"])
async def test_keep_alives_are_not_silence(harness, provider, api):
    provider.will(ModelReply(calls=[("list_boxes", {})], keep_alive=3), "Done.")
    report = await harness.say("Think", models=harness.models_for(api, silence=2))
    assert (report.reply, len(report.tool_calls), harness.notes) == ("Done.", 1, "")


@pytest.mark.parametrize("api", ["responses", "ollama", "openrouter"])
async def test_a_stream_that_sends_nothing_times_out(harness, provider, api):
    provider.will(ModelReply("Hm", wait=threading.Event()), "Awake.")
    report = await harness.say("Hello", models=harness.models_for(api, silence=2))
    assert report.reply == "Awake." and "said nothing for 2 s" in harness.notes


@pytest.mark.parametrize("api", ["openai", "anthropic", "responses"])
@pytest.mark.parametrize("finish", ["refusal", "content_filter"])
async def test_a_refusal_fails_the_turn_in_its_own_words(harness, provider, api, finish):
    harness.models = harness.models_for(api)
    provider.will(ModelReply("I will not help with that.", finish=finish), "Gladly.")
    report = await harness.say("Do it")
    assert (report.ending, report.error_kind) == ("failed", "declined")
    assert "I will not help with that." in report.problem
    assert [(charge["outcome"], charge["output"]) for charge in ledger(harness)] == [
        ("declined", 10)
    ]
    assert (await harness.say("Something else")).reply == "Gladly."


async def test_calls_with_no_id_are_made(harness, provider):
    provider.will(ModelReply(calls=TWO_CALLS, has_ids=False), "Done.")
    report = await harness.say("Go")
    assert report.tool_calls == [CallSummary("list_boxes", True), CallSummary("scratchpad", True)]


@pytest.mark.parametrize("api", ["openai", "responses"])
async def test_an_empty_account_is_not_tried_again(harness, provider, api):
    provider.will(ErrorReply(429, "Check your plan and billing.", code="insufficient_quota"))
    report = await harness.say("Hello", models=harness.models_for(api))
    assert "out of credit: Check your plan" in report.problem and len(provider.requests) == 1


@pytest.mark.parametrize("form", ["date", "milliseconds"])
async def test_each_form_of_retry_after_is_honoured(harness, provider, wire, form):
    provider.will("Warm.")
    await harness.say("Load the library")
    until = time.time() + 100
    if form == "date":
        provider.will(ErrorReply(429, retry_after=formatdate(until, usegmt=True)))
    else:
        provider.will(ErrorReply(429, headers={"retry-after-ms": "100000"}))
    turn = harness.begin("Hello")
    await eventually(lambda: harness.chat.status.until or turn.done())
    assert harness.chat.status.until == pytest.approx(until, abs=30)
    await harness.do(p.StopTurn())
    await turn


@pytest.mark.parametrize(
    "words",
    [
        "Invalid 'tools[3].function.name': string too long",
        "Invalid 'user_id': string too long. Expected a string with maximum length 64",
        "The model name is too long",
    ],
)
async def test_another_fault_that_says_too_long_is_no_overflow(harness, provider, wire, words):
    provider.will("One.", ErrorReply(400, words), "Three.")
    await harness.say("First")
    report = await harness.say("Second")
    assert report.error_kind == "refused" and words[-20:] in report.problem
    await harness.say("Third")
    assert all(word in provider.sent for word in ("First", "One.", "Second"))


async def test_turns_stay_unless_dropping_them_helped(harness, provider):
    provider.will("One.", "Two.", "Fine.")
    await harness.say("First")
    await harness.say("Second")
    provider.max_history_chars = 3000
    assert (await harness.say("word " * 1000)).error_kind == "overflow"
    assert (await harness.say("Short")).reply == "Fine."
    assert "First" in provider.sent and "word word" not in provider.sent


async def test_reasoning_goes_back_only_to_where_it_came_from(harness, provider):
    provider.will(ModelReply(calls=TWO_CALLS, thinking="A private thought"), "One.", "Two.")
    await harness.say("First")
    assert "A private thought" in provider.sent
    elsewhere = Model(NAMES["openai"], provider.base("openai").replace("127.0.0.1", "localhost"))
    await harness.say("Second", models=replace(harness.models, main=elsewhere))
    assert "A private thought" not in json.dumps(provider.requests[-1])


async def test_litellm_makes_no_log_of_a_request(harness, provider, monkeypatch):
    from litellm.litellm_core_utils.litellm_logging import Logging

    logged = []

    async def log(self, *arguments, **options):
        logged.append(self.model)

    monkeypatch.setattr(Logging, "async_success_handler", log)
    provider.will("At noon.", "At six.")
    await harness.say("When is high water?")
    await harness.say("And low water?")  # By its end, the first one's log would have been made.
    assert len(provider.requests) == 2 and not logged
