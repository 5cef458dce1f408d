"""Answers with no model: which sentences are quoted, and what they cite."""

import pytest

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.redaction import Redactor
from fieldterm.lenses.recall import NO_EVIDENCE
from fieldterm.lenses.recall.excerpts import excerpts_for
from fieldterm.lenses.recall.statements import statements_in
from tests.claude_logs import ClaudeLog, address

CAUSE = "The tide gauge drifts at night because its heater is switched off with the lights."


@pytest.fixture
def cause(home, run):
    """The address of the reply that explains the drift."""
    log = ClaudeLog()
    log.turn("Why does the tide gauge drift at night?", "Let me look at the tide gauge's drift.")
    log.result(log.call("Bash", command="probe"), "error: barnacle overflow", failed=True)
    reply = log.reply(f"Found it! {CAUSE}\n\nWould you like me to mend the gauge's night drift?")
    log.turn("Thanks. Paint the shed.", "The shed is now painted, because its old coat had peeled.")
    log.write(home)
    run("index")
    return address(reply)


@pytest.mark.parametrize(
    "question",
    [
        "Why was the gauge drifting at night?",
        "gauge drift",
        "why the tide gauge failed at night",
    ],
)
def test_the_answer_is_the_sentence_that_says_it(run, cause, question):
    found = run("recall", question, "--json").json
    assert found["answer"] == f"{CAUSE} [1]"
    assert [citation["address"] for citation in found["citations"]] == [cause]


def test_a_reply_answers_a_request_whose_words_it_does_not_repeat(run, home):
    log = ClaudeLog()
    log.turn("Which anchor suits a muddy harbour?", "A Danforth holds best in soft ground.")
    log.write(home)
    answer = run("recall", "anchor for the muddy harbour", "--json").json["answer"]
    assert "A Danforth holds best in soft ground." in answer


def test_quotes_from_one_chat_are_in_the_order_said(run, home):
    log = ClaudeLog()
    log.turn("Look.", "The bilge pump hums all day, and the bilge stays full of brown water.")
    log.turn("Mend it.", "The bilge pump now drains, because I cleared the weed from its inlet.")
    log.write(home)
    first, second = run("recall", "bilge pump", "--json").json["answer"].split("\n\n")
    assert first.endswith("brown water. [1]") and second.endswith("its inlet. [2]")


def test_words_that_only_a_tool_printed_are_quoted(run, cause):
    assert "barnacle overflow" in run("recall", "barnacle overflow", "--json").json["answer"]


@pytest.mark.parametrize("question", ["what was it?", "?", "Who sold the copper kettle at night?"])
def test_a_question_that_nothing_answers_has_no_evidence(run, cause, question):
    found = run("recall", question, "--json").json
    assert (found["answer"], found["citations"]) == (NO_EVIDENCE, [])


def test_a_lens_is_quoted(run, cause, tmp_path):
    markdown = tmp_path / "notes.md"
    sentence = "The thermostat shares a circuit with the lanterns."
    markdown.write_text(f"<<summary>>\n<<source:{cause}>>\n{sentence}\n")
    assert run("lens", "write", "tides/aaaaaaaa", "notes", markdown).code == 0
    found = run("recall", "thermostat circuit", "--json").json
    assert found["answer"] == f"{sentence} [1]"
    assert found["citations"][0]["address"] == "lens:notes.b0"


def test_a_models_excerpt_of_a_long_reply_keeps_the_answer(run, home, archive):
    log = ClaudeLog()
    filler = " ".join(f"Rope {number} is coiled on the quay." for number in range(100))
    reply = log.turn("Report on the gauge.", f"{filler} {CAUSE} {filler}")
    log.write(home)
    run("index")
    (passage, excerpt), *_ = excerpts_for(archive, "why does the gauge drift?", Redactor())
    assert passage.block.address == address(reply)
    assert CAUSE in excerpt and len(excerpt) < 1100


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Perfect! Now let me run the tests.", []),
        ("Great, the pump works.", ["The pump works."]),
        ("The seal split. It was old.", ["The seal split.", "The seal split. It was old."]),
        ("```\nseal = 0\n```\nThis is why.", []),
        ("The fix is:\n```\nseal = 1\n```", []),
        ("When the pump starts on a cold morning, you'll see:\n```\nE4\n```", []),
        ("We need:\n- rope\n- tar", ["We need: rope; tar.", "rope.", "tar."]),
        ("## Summary\nIs it dry?", []),
    ],
)
def test_a_statement_makes_sense_alone(text, expected):
    assert [statement.text for statement in statements_in(Block("reply", text))] == expected
