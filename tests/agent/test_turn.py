"""Turns through real litellm, on both wire formats."""

import asyncio
import json
import threading

import pytest

from fieldterm.agent.providers.models import Model, Models
from fieldterm.agent.reports import CallReport, Leave
from fieldterm.chatlog.sources.own import records as r
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from tests.agent.driving import ATTENDED, COUNTER, KEY, NAMES, YES, eventually
from tests.agent.provider_server import Refuses, Says, calls


def ledger(desk):
    return [json.loads(line) for line in (desk.folder / "ledger.jsonl").read_text().splitlines()]


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).decode()


async def test_a_turn_calls_tools_and_replies(desk, provider, wire):
    making = [("new_box", {"name": "Sum", "code": "6 * 7"}), ("run_box", {"box": "Sum"})]
    provider.will(Says("On it.", making), "It is forty-two.")
    report = await desk.say("Multiply")
    assert (report.reply, report.rounds, report.ending) == ("It is forty-two.", 2, "done")
    assert report.tool_calls == [CallReport("new_box", True), CallReport("run_box", True)]
    assert [kind for kind, _ in desk.blocks] == ["user", "reply", "tool", "tool", "reply"]
    assert '\\"output\\":\\"42\\"' in provider.sent
    assert KEY in provider.keys[-1]


async def test_the_ledger_has_figures_and_no_text(desk, provider, wire):
    provider.will(Refuses(429), "A private answer")
    await desk.say("A private question")
    limited, answered = ledger(desk)
    assert (limited["outcome"], answered["outcome"]) == ("rate_limit", "ok")
    assert (answered["input"], answered["cache_read"], answered["output"]) == (40, 60, 10)
    assert answered["cost"] > 0 and answered["seconds"] > 0
    assert "private" not in (desk.folder / "ledger.jsonl").read_text()
    assert "2 requests (1 failed)" in await desk.command("/usage")


async def test_a_rate_limit_is_waited_out_in_view(desk, provider, wire):
    provider.will(Refuses(429, "slow down", retry_after="1"), Refuses(503), "Through.")
    turn = desk.begin("Hello")
    await eventually(lambda: desk.chat.standing.until)
    assert "rate limit" in desk.chat.standing.doing
    assert (await turn).reply == "Through."
    assert "Trying again in 1 s" in desk.notes and "slow down" in desk.notes


async def test_escape_ends_a_long_wait(desk, provider):
    provider.will(Refuses(429, retry_after="100"))
    turn = desk.begin("Hello")
    await eventually(lambda: desk.chat.standing.until)
    await desk.do(p.StopTurn())
    assert (await turn).ending == "stopped"


@pytest.mark.parametrize("ending", ["cut", "short"])
async def test_a_cut_stream_is_retried_and_its_words_are_not_sent_back(
    desk, provider, wire, ending
):
    provider.will(Says("Half a thought", [("list_boxes", {})], ending), "A whole one.", "Yes.")
    report = await desk.say("Think")
    assert (report.reply, report.tool_calls) == ("A whole one.", [])
    await desk.say("Sure?")
    assert "Half a thought" not in provider.sent and "A whole one." in provider.sent


async def test_a_silent_stream_times_out(desk, provider, wire):
    provider.will("Warm.")
    await desk.say("Load the library")
    provider.will(Says("Hm", wait=threading.Event()), "Awake.")
    report = await desk.say("Hello", models=desk.models_for(wire, silence=2))
    assert report.reply == "Awake." and "said nothing for 2 s" in desk.notes


async def test_the_fallback_takes_over_from_a_provider_that_stays_down(desk, provider):
    provider.will(*[Refuses(500)] * 4, calls("list_boxes"), "From the other.")
    models = desk.models_for("openai", fallback=desk.models_for("anthropic").main)
    assert (await desk.say("Hello", models=models)).reply == "From the other."
    assert [charge["model"] for charge in ledger(desk)][3:] == [
        NAMES["openai"],
        *[NAMES["anthropic"]] * 2,
    ]
    assert "Falling back to anthropic/" in desk.notes


async def test_fast_uses_the_fast_model(desk, provider):
    provider.will("Quick.")
    fast = Model("openai/quick", provider.base("openai"))
    await desk.say("/fast Hello", models=desk.models_for("openai", fast=fast))
    assert provider.requests[-1]["model"] == "quick" and desk.blocks[0] == ("user", "Hello")


async def test_a_wrong_key_is_explained_at_once_and_never_stored(desk, provider, wire):
    provider.will(Refuses(401, f"Incorrect API key: {KEY}"))
    report = await desk.say(f"My key is {KEY}")
    assert report.ending == "failed" and "refused the key" in report.problem
    assert len(provider.requests) == 1
    assert KEY not in everything_in(desk.folder) + report.problem + provider.sent


async def test_a_key_that_a_box_prints_reaches_no_file_and_no_model(desk, provider):
    code = f"print('{KEY[:5]}' + '{KEY[5:]}')"
    provider.will(calls("new_box", name="Env", code=code), calls("run_box", box="Env"), "Seen.")
    await desk.say("Print it")
    desk.operations.outputs.save()
    assert desk.results[-1]["output"] == "[REDACTED]"
    assert KEY not in everything_in(desk.folder) + provider.sent


async def test_overflow_drops_whole_turns_and_stays_dropped(desk, provider, wire):
    for number in range(6):
        provider.will(calls("list_boxes"), f"Answer {number}")
        await desk.say(f"Question {number} {'padding ' * 200}")
    provider.most_chars = 6000
    provider.will("Shorter.", "Again.")
    assert (await desk.say("And now?")).reply == "Shorter."
    assert "overflowed" in desk.notes
    assert "Question 0" not in provider.sent and "Question 5" in provider.sent
    before = len(provider.requests)
    await desk.say("More")
    assert len(provider.requests) == before + 1
    assert desk.blocks[0][1].startswith("Question 0")


async def test_overflow_within_one_turn_cuts_its_results(desk, provider, wire):
    await desk.box("Long", "print('word ' * 1500)")
    provider.most_chars = 4000
    provider.will(calls("read_output", box="Long"), "Read.")
    assert (await desk.say("Read it")).reply == "Read."
    assert "cut to fit your context" in provider.sent


async def test_a_message_that_can_never_fit_fails_and_does_not_block_the_next(desk, provider):
    provider.most_chars = 2000
    assert "too much for" in (await desk.say("word " * 1000)).problem
    provider.will("Fine.")
    assert (await desk.say("Short")).reply == "Fine."


async def test_bad_calls_go_back_to_the_model_as_results(desk, provider, wire):
    bad = [
        ("read_box", '{"box": '),
        ("read_box", "[1]"),
        ("read_box", {"name": "A"}),
        ("read_box", {"box": 7}),
        ("read boxes!", {}),
        ("read_box", {"box": "Missing"}),
    ]
    provider.will(Says(calls=bad), "Sorry.")
    report = await desk.say("Try")
    assert report.reply == "Sorry." and not any(call.ok for call in report.tool_calls)
    said = ["not a JSON object"] * 2 + ["'box' is a required", "7 is not of type 'string'"]
    said += ["Did you mean read_box", "No box is named 'Missing'"]
    for words, result in zip(said, desk.results, strict=True):
        assert words in result["message"]


async def test_the_round_cap_leaves_every_call_with_a_result(desk, provider, wire):
    provider.will(*[calls("list_boxes")] * 24, "Going on.")
    report = await desk.say("Loop")
    assert (report.ending, report.rounds, len(desk.results)) == ("capped", 24, 24)
    assert (await desk.say("Go on")).reply == "Going on."


async def test_stopping_mid_stream_keeps_the_words(desk, provider, wire):
    provider.will(Says("So far so good", wait=threading.Event()), "Next.")
    turn = desk.begin("Talk")
    await eventually(lambda: ("reply", "So far so good") in desk.blocks)
    await desk.do(p.StopTurn())
    assert (await turn).ending == "stopped"
    await desk.say("Go on")
    assert "So far so good" in provider.sent
    assert [charge["outcome"] for charge in ledger(desk)] == ["stopped", "ok"]


async def test_stopping_mid_call_interrupts_the_box_and_answers_every_call(desk, provider, wire):
    await desk.do(p.NewBox("Spin", "print('going')\nwhile True: pass"))
    provider.will(Says(calls=[("run_box", {"box": "Spin"}), ("list_boxes", {})]), "Next.")
    turn = desk.begin("Spin")
    output = desk.operations.outputs
    await eventually(lambda: output[desk.document.find("Spin").id].read().entries)
    await desk.do(p.StopTurn())
    assert (await turn).ending == "stopped"
    assert (await desk.do(p.ReadBox("Spin"))).state == "interrupted"
    assert [result["error"] for result in desk.results] == [True, True]
    assert (await desk.say("Again")).reply == "Next."


async def test_a_message_typed_meanwhile_arrives_at_the_next_round(desk, provider, wire):
    provider.will(Says("Looking", [("list_boxes", {})], wait=(go := threading.Event())), "Both.")
    first = desk.begin("First")
    await eventually(lambda: provider.requests)
    second = desk.begin("Also this")
    await eventually(lambda: desk.tree.waiting)
    go.set()
    assert (await first).reply == (await second).reply == "Both."
    assert "Also this" in json.dumps(provider.requests[1]["messages"][-1])
    assert ("queued", "Also this") in desk.blocks and not desk.tree.waiting


async def test_a_message_too_late_for_the_last_round_gets_its_own_turn(desk, provider):
    provider.will(Says("One.", wait=(go := threading.Event())), "Two.")
    first = desk.begin("First")
    await eventually(lambda: provider.requests)
    second = desk.begin("Second")
    await eventually(lambda: desk.tree.waiting)
    go.set()
    assert [report.reply for report in await asyncio.gather(first, second)] == ["One.", "Two."]
    assert [request.text for request in desk.tree.requests(desk.tree.head)] == ["First", "Second"]


async def test_a_waiting_message_is_kept_when_the_turn_is_stopped(desk, provider):
    provider.will(Says("One", wait=threading.Event()))
    first = desk.begin("First")
    await eventually(lambda: provider.requests)
    second = desk.begin("Second")
    await eventually(lambda: desk.tree.waiting)
    await desk.do(p.StopTurn())
    assert {report.ending for report in await asyncio.gather(first, second)} == {"stopped"}
    assert ("queued", "Second") in desk.blocks and len(provider.requests) == 1


async def test_ask_user_ends_the_turn_with_choices(desk, provider, wire):
    asking = ("ask_user", {"question": "Which?", "choices": ["Bars", "Lines"]})
    provider.will(Says(calls=[asking, ("new_box", {"name": "Early"})]), "Lines, then.")
    report = await desk.say("Chart it")
    assert (report.ending, report.choices) == ("asked", ["Bars", "Lines"])
    assert report.reply == "Which?\n1. Bars\n2. Lines" and not desk.names
    await desk.say("2")
    assert desk.blocks[-2] == ("user", "Lines")


async def test_instructions_are_stable_first_and_listed_by_context(desk, provider, wire):
    (desk.folder / "AGENTS.md").write_bytes("\ufeffAnswer in haiku.\r\n".encode())
    provider.will("One.", "Two.")
    await desk.say("First")
    await desk.box("Later", "agent_extension('Weather').context(lambda: 'It rains.')")
    await desk.say("Second")
    first, second = (r.get("system") or r["messages"][0] for r in provider.requests)
    assert first == second and "Answer in haiku." in json.dumps(first)
    assert ("cache_control" in json.dumps(first)) == (wire == "anthropic")
    assert "It rains." in json.dumps(provider.requests[1]["messages"][-1])
    listed = (await desk.command("/context")).splitlines()
    kinds = {line.split()[0]: "stable" in line for line in listed}
    assert (kinds["agent.md"], kinds["AGENTS.md"], kinds["Weather"]) == (True, True, False)
    assert all(name in "".join(listed).replace(".", "_") for name in provider.tools)


async def test_agents_md_may_not_be_a_link_out_of_the_document(desk, provider, tmp_path):
    (tmp_path / "diary.md").write_text("Dear diary")
    (desk.folder / "AGENTS.md").symlink_to(tmp_path / "diary.md")
    provider.will("Hi.")
    await desk.say("Hello")
    assert "Dear diary" not in provider.sent


async def test_a_turn_records_what_it_was_given(desk, provider):
    await desk.box("Counter", "pass")
    await desk.box("Counter", COUNTER)
    await desk.do(p.SetCode("Counter", f"{COUNTER}\n# Not run."))
    provider.will("Hi.")
    await desk.say("Hello")
    (setup,) = (line for line in desk.chat.log.lines if isinstance(line, r.Setup))
    blobs, request = desk.folder / "blobs", provider.requests[0]
    assert (blobs / setup.instructions).read_text() == request["messages"][0]["content"]
    assert json.loads((blobs / setup.tools).read_text()) == request["tools"]
    assert (setup.model, setup.boxes) == (NAMES["openai"], {desk.document.find("Counter").id: 2})


PICTURE = "from PIL import Image\nImage.new('RGB', (3000, 30), 'red')"


async def test_view_output_gives_a_vision_model_the_picture(desk, provider, wire):
    await desk.box("Red", PICTURE)
    provider.will(calls("view_output", box="Red"), "Red.", "Still.")
    await desk.say("Look")
    assert "image/png" in provider.sent and "iVBOR" in provider.sent
    await desk.say("Thanks")
    assert "iVBOR" not in provider.sent


async def test_a_model_that_refuses_pictures_goes_on_without(desk, provider):
    await desk.box("Red", PICTURE)
    provider.will(calls("view_output", box="Red"), Refuses(400, "no images"), "I cannot see.")
    unknown = Models(Model("openai/mine", provider.base("openai")))
    assert (await desk.say("Look", models=unknown)).reply == "I cannot see."
    assert "not attached" in provider.sent and provider.keys[-1] == "Bearer none"


@pytest.mark.parametrize(
    ("leave", "answer", "sent"),
    [
        (YES, "", False),
        (Leave(allow_remote=True), "", True),
        (ATTENDED, "once", True),
        (ATTENDED, "no", False),
    ],
)
async def test_archive_text_goes_to_a_remote_model_only_by_consent_and_redacted(
    desk, provider, monkeypatch, leave, answer, sent
):
    monkeypatch.setattr(Model, "is_remote", True)
    await desk.box("Mine", "found = len(archive.chats())")
    await desk.box("Child", "print('an old', 'chat', 'ghp_' + 'a1' * 18)", "Mine")
    provider.will(calls("read_output", box="Child"), "Done.")
    turn = desk.begin("Read", leave)
    if answer:
        assert "127.0.0.1" in (await desk.decide(answer)).question
    await turn
    assert ("an old chat [REDACTED]" in provider.sent) == sent
    assert ("Withheld" in provider.sent) != sent and "ghp_" not in provider.sent


async def test_with_no_model_the_chat_says_what_to_do_and_commands_work(desk):
    with pytest.raises(FieldtermError, match="No model is set up"):
        await desk.say("Hello", models=Models())
    assert "agent.md" in (await desk.say("/context", models=Models())).reply
    assert not (desk.folder / "chats").exists()
