"""Turns through real litellm, on both wire formats."""

import asyncio
import json
import threading

import pytest

from fieldterm.agent.providers.models import Model, Models
from fieldterm.agent.types import CallSummary, Permissions
from fieldterm.chatlog.sources.own import records as r
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.settings import save_setting
from tests.agent.helpers import ATTENDED, COUNTER, KEY, NAMES, YES, eventually
from tests.agent.provider_server import ErrorReply, ModelReply, calls


def ledger(harness):
    return [json.loads(line) for line in (harness.folder / "ledger.jsonl").read_text().splitlines()]


def text_of_all_files(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).decode()


async def test_a_turn_calls_tools_and_replies(harness, provider, wire):
    making = [("new_box", {"name": "Sum", "code": "6 * 7"}), ("run_box", {"box": "Sum"})]
    provider.will(ModelReply("On it.", making), "It is forty-two.")
    report = await harness.say("Multiply")
    assert (report.reply, report.rounds, report.ending) == ("It is forty-two.", 2, "done")
    assert report.tool_calls == [CallSummary("new_box", True), CallSummary("run_box", True)]
    assert [kind for kind, _ in harness.blocks] == ["user", "reply", "tool", "tool", "reply"]
    assert '\\"output\\":\\"42\\"' in provider.sent
    assert KEY in provider.keys[-1]


async def test_the_ledger_has_figures_and_no_text(harness, provider, wire):
    provider.will(ErrorReply(429), "A private answer")
    await harness.say("A private question")
    limited, answered = ledger(harness)
    assert (limited["outcome"], answered["outcome"]) == ("rate_limit", "ok")
    assert (answered["input"], answered["cache_read"], answered["output"]) == (40, 60, 10)
    assert answered["cost"] > 0 and answered["seconds"] > 0
    assert "private" not in (harness.folder / "ledger.jsonl").read_text()
    assert "2 requests (1 failed)" in await harness.command("/usage")


async def test_a_rate_limit_is_waited_out_and_shown(harness, provider, wire):
    provider.will(ErrorReply(429, "slow down", retry_after="1"), ErrorReply(503), "Through.")
    turn = harness.begin("Hello")
    await eventually(lambda: harness.chat.status.until)
    assert "rate limit" in harness.chat.status.activity
    assert (await turn).reply == "Through."
    assert "Trying again in 1 s" in harness.notes and "slow down" in harness.notes


async def test_escape_ends_a_long_wait(harness, provider):
    provider.will(ErrorReply(429, retry_after="100"))
    turn = harness.begin("Hello")
    await eventually(lambda: harness.chat.status.until)
    await harness.do(p.StopTurn())
    assert (await turn).ending == "stopped"


@pytest.mark.parametrize("ending", ["cut", "short"])
async def test_a_cut_stream_is_retried_and_its_words_are_not_sent_back(
    harness, provider, wire, ending
):
    provider.will(
        ModelReply("Half a thought", [("list_boxes", {})], ending), "A whole one.", "Yes."
    )
    report = await harness.say("Think")
    assert (report.reply, report.tool_calls) == ("A whole one.", [])
    await harness.say("Sure?")
    assert "Half a thought" not in provider.sent and "A whole one." in provider.sent


async def test_a_silent_stream_times_out(harness, provider, wire):
    provider.will("Warm.")
    await harness.say("Load the library")
    provider.will(ModelReply("Hm", wait=threading.Event()), "Awake.")
    report = await harness.say("Hello", models=harness.models_for(wire, silence=2))
    assert report.reply == "Awake." and "said nothing for 2 s" in harness.notes


async def test_the_fallback_takes_over_from_a_provider_that_stays_down(harness, provider):
    provider.will(*[ErrorReply(500)] * 4, calls("list_boxes"), "From the other.")
    models = harness.models_for("openai", fallback=harness.models_for("anthropic").main)
    assert (await harness.say("Hello", models=models)).reply == "From the other."
    assert [charge["model"] for charge in ledger(harness)][3:] == [
        NAMES["openai"],
        *[NAMES["anthropic"]] * 2,
    ]
    assert "Falling back to anthropic/" in harness.notes


async def test_fast_uses_the_fast_model(harness, provider):
    provider.will("Quick.")
    fast = Model("openai/quick", provider.base("openai"))
    await harness.say("/fast Hello", models=harness.models_for("openai", fast=fast))
    assert provider.requests[-1]["model"] == "quick" and harness.blocks[0] == ("user", "Hello")


async def test_a_wrong_key_is_explained_at_once_and_never_stored(harness, provider, wire):
    provider.will(ErrorReply(401, f"Incorrect API key: {KEY}"))
    report = await harness.say(f"My key is {KEY}")
    assert report.ending == "failed" and "refused the key" in report.problem
    assert len(provider.requests) == 1
    assert KEY not in text_of_all_files(harness.folder) + report.problem + provider.sent


async def test_a_key_that_a_box_prints_reaches_no_file_and_no_model(harness, provider):
    code = f"print('{KEY[:5]}' + '{KEY[5:]}')"
    provider.will(calls("new_box", name="Env", code=code), calls("run_box", box="Env"), "Seen.")
    await harness.say("Print it")
    harness.operations.outputs.save()
    assert harness.results[-1]["output"] == "[REDACTED]"
    assert KEY not in text_of_all_files(harness.folder) + provider.sent


async def test_overflow_drops_whole_turns_and_stays_dropped(harness, provider, wire):
    for number in range(6):
        provider.will(calls("list_boxes"), f"Answer {number}")
        await harness.say(f"Question {number} {'padding ' * 200}")
    save_setting("auto_compact", False)
    provider.max_history_chars = 6500
    provider.will("Shorter.", "Again.")
    assert (await harness.say("And now?")).reply == "Shorter."
    assert "overflowed" in harness.notes
    assert "Question 0" not in provider.sent and "Question 5" in provider.sent
    before = len(provider.requests)
    provider.max_history_chars += 500  # Room for one short turn, but not for a dropped one.
    await harness.say("More")
    assert len(provider.requests) == before + 1 and "Question 0" not in provider.sent
    assert harness.blocks[0][1].startswith("Question 0")


async def test_overflow_within_one_turn_cuts_its_results(harness, provider, wire):
    await harness.box("Long", "print('word ' * 1500)")
    provider.max_history_chars = 4000
    provider.will(calls("read_output", box="Long"), "Read.")
    assert (await harness.say("Read it")).reply == "Read."
    assert "cut to fit your context" in provider.sent


async def test_a_message_that_can_never_fit_fails_and_does_not_block_the_next(harness, provider):
    provider.max_history_chars = 2000
    assert "too much for" in (await harness.say("word " * 1000)).problem
    provider.will("Fine.")
    assert (await harness.say("Short")).reply == "Fine."


async def test_bad_calls_go_back_to_the_model_as_results(harness, provider, wire):
    bad = [
        ("read_box", '{"box": '),
        ("read_box", "[1]"),
        ("read_box", {"name": "A"}),
        ("read_box", {"box": 7}),
        ("read boxes!", {}),
        ("read_box", {"box": "Missing"}),
    ]
    provider.will(ModelReply(calls=bad), "Sorry.")
    report = await harness.say("Try")
    assert report.reply == "Sorry." and not any(call.ok for call in report.tool_calls)
    said = ["not a JSON object"] * 2 + ["'box' is a required", "7 is not of type 'string'"]
    said += ["Did you mean read_box", "No box is named 'Missing'"]
    for words, result in zip(said, harness.results, strict=True):
        assert words in result["message"]


async def test_the_round_cap_leaves_every_call_with_a_result(harness, provider, wire):
    provider.will(*[calls("list_boxes")] * 24, "Going on.")
    report = await harness.say("Loop")
    assert (report.ending, report.rounds, len(harness.results)) == ("capped", 24, 24)
    assert (await harness.say("Go on")).reply == "Going on."


async def test_stopping_mid_stream_keeps_the_words(harness, provider, wire):
    provider.will(ModelReply("So far so good", wait=threading.Event()), "Next.")
    turn = harness.begin("Talk")
    await eventually(lambda: ("reply", "So far so good") in harness.blocks)
    await harness.do(p.StopTurn())
    assert (await turn).ending == "stopped"
    await harness.say("Go on")
    assert "So far so good" in provider.sent
    assert [charge["outcome"] for charge in ledger(harness)] == ["stopped", "ok"]


async def test_stopping_mid_call_interrupts_the_box_and_answers_every_call(harness, provider, wire):
    await harness.do(p.NewBox("Spin", "print('going')\nwhile True: pass"))
    provider.will(ModelReply(calls=[("run_box", {"box": "Spin"}), ("list_boxes", {})]), "Next.")
    turn = harness.begin("Spin")
    output = harness.operations.outputs
    await eventually(lambda: output[harness.document.find("Spin").id].read().entries)
    await harness.do(p.StopTurn())
    assert (await turn).ending == "stopped"
    assert (await harness.do(p.ReadBox("Spin"))).state == "interrupted"
    assert [result["error"] for result in harness.results] == [True, True]
    assert (await harness.say("Again")).reply == "Next."


async def test_a_message_typed_meanwhile_arrives_at_the_next_round(harness, provider, wire):
    provider.will(
        ModelReply("Looking", [("list_boxes", {})], wait=(go := threading.Event())), "Both."
    )
    first = harness.begin("First")
    await eventually(lambda: provider.requests)
    second = harness.begin("Also this")
    await eventually(lambda: harness.tree.waiting)
    go.set()
    assert (await first).reply == (await second).reply == "Both."
    assert "Also this" in json.dumps(provider.requests[1]["messages"][-1])
    assert ("queued", "Also this") in harness.blocks and not harness.tree.waiting


async def test_a_message_too_late_for_the_last_round_gets_its_own_turn(harness, provider):
    provider.will(ModelReply("One.", wait=(go := threading.Event())), "Two.")
    first = harness.begin("First")
    await eventually(lambda: provider.requests)
    second = harness.begin("Second")
    await eventually(lambda: harness.tree.waiting)
    go.set()
    assert [report.reply for report in await asyncio.gather(first, second)] == ["One.", "Two."]
    assert [request.text for request in harness.tree.requests(harness.tree.head)] == [
        "First",
        "Second",
    ]


async def test_a_waiting_message_is_kept_when_the_turn_is_stopped(harness, provider):
    provider.will(ModelReply("One", wait=threading.Event()))
    first = harness.begin("First")
    await eventually(lambda: provider.requests)
    second = harness.begin("Second")
    await eventually(lambda: harness.tree.waiting)
    await harness.do(p.StopTurn())
    assert {report.ending for report in await asyncio.gather(first, second)} == {"stopped"}
    assert ("queued", "Second") in harness.blocks and len(provider.requests) == 1


async def test_ask_user_ends_the_turn_with_choices(harness, provider, wire):
    asking = ("ask_user", {"question": "Which?", "choices": ["Bars", "Lines"]})
    provider.will(ModelReply(calls=[asking, ("new_box", {"name": "Early"})]), "Lines, then.")
    report = await harness.say("Chart it")
    assert (report.ending, report.choices) == ("asked", ["Bars", "Lines"])
    assert report.reply == "Which?\n1. Bars\n2. Lines" and not harness.names
    await harness.say("2")
    assert harness.blocks[-2] == ("user", "Lines")


async def test_instructions_are_stable_first_and_listed_by_context(harness, provider, wire):
    (harness.folder / "AGENTS.md").write_bytes("\ufeffAnswer in haiku.\r\n".encode())
    provider.will("One.", "Two.")
    await harness.say("First")
    await harness.box("Later", "agent_extension('Weather').context(lambda: 'It rains.')")
    await harness.say("Second")
    first, second = (r.get("system") or r["messages"][0] for r in provider.requests)
    assert first == second and "Answer in haiku." in json.dumps(first)
    assert ("cache_control" in json.dumps(first)) == (wire == "anthropic")
    assert "It rains." in json.dumps(provider.requests[1]["messages"][-1])
    listed = (await harness.command("/context")).splitlines()
    kinds = {line.split()[0]: "stable" in line for line in listed}
    assert (kinds["agent.md"], kinds["AGENTS.md"], kinds["Weather"]) == (True, True, False)
    assert all(name in "".join(listed).replace(".", "_") for name in provider.tools)


async def test_agents_md_may_not_be_a_link_out_of_the_document(harness, provider, tmp_path):
    (tmp_path / "diary.md").write_text("Dear diary")
    (harness.folder / "AGENTS.md").symlink_to(tmp_path / "diary.md")
    provider.will("Hi.")
    await harness.say("Hello")
    assert "Dear diary" not in provider.sent


async def test_a_turn_records_what_it_was_given(harness, provider):
    await harness.box("Counter", "pass")
    await harness.box("Counter", COUNTER)
    await harness.do(p.SetCode("Counter", f"{COUNTER}\n# Not run."))
    provider.will("Hi.")
    await harness.say("Hello")
    (setup,) = (line for line in harness.chat.log.lines if isinstance(line, r.Setup))
    blobs, request = harness.folder / "blobs", provider.requests[0]
    assert (blobs / setup.instructions).read_text() == request["messages"][0]["content"]
    assert json.loads((blobs / setup.tools).read_text()) == request["tools"]
    assert (setup.model, setup.boxes) == (NAMES["openai"], {harness.document.find("Counter").id: 2})


PICTURE = "from PIL import Image\nImage.new('RGB', (3000, 30), 'red')"


async def test_view_output_gives_a_vision_model_the_picture(harness, provider, wire):
    await harness.box("Red", PICTURE)
    provider.will(calls("view_output", box="Red"), "Red.")
    await harness.say("Look")
    assert "image/png" in provider.sent and "iVBOR" in provider.sent


async def test_a_model_that_refuses_pictures_goes_on_without(harness, provider):
    await harness.box("Red", PICTURE)
    provider.will(calls("view_output", box="Red"), ErrorReply(400, "no images"), "I cannot see.")
    unknown = Models(Model("openai/mine", provider.base("openai")))
    assert (await harness.say("Look", models=unknown)).reply == "I cannot see."
    assert "no longer attached" in provider.sent and provider.keys[-1] == "Bearer none"


@pytest.mark.parametrize(
    ("permissions", "answer", "sent"),
    [
        (YES, "", False),
        (Permissions(allow_remote=True), "", True),
        (ATTENDED, "once", True),
        (ATTENDED, "no", False),
    ],
)
async def test_archive_text_goes_to_a_remote_model_only_by_consent_and_redacted(
    harness, provider, monkeypatch, permissions, answer, sent
):
    monkeypatch.setattr(Model, "is_remote", True)
    await harness.box("Mine", "found = len(archive.chats())")
    await harness.box("Child", "print('an old', 'chat', 'ghp_' + 'a1' * 18)", "Mine")
    provider.will(calls("read_output", box="Child"), "Done.")
    turn = harness.begin("Read", permissions)
    if answer:
        assert "127.0.0.1" in (await harness.decide(answer)).question
    await turn
    assert ("an old chat [REDACTED]" in provider.sent) == sent
    assert ("Withheld" in provider.sent) != sent and "ghp_" not in provider.sent


async def test_with_no_model_the_chat_says_what_to_do_and_commands_work(harness):
    with pytest.raises(FieldtermError, match="No model is set up"):
        await harness.say("Hello", models=Models())
    assert "agent.md" in (await harness.say("/context", models=Models())).reply
    assert not (harness.folder / "chats").exists()
