"""What a person said is `user` wherever the log has it, and only a rewind makes a branch."""

import pytest

from tests.claude_logs import ClaudeLog, address
from tests.support import read_file, said

REFUSED = "The user doesn't want to proceed with this tool use. The tool use was rejected."
SAID = f"{REFUSED} To tell you how to proceed, the user said:\n"
PLAN = "Implement the following plan:\n\nFour posts."


@pytest.fixture
def log():
    log = ClaudeLog()
    log.user("Start")
    return log


@pytest.fixture
def read(log, home):
    return lambda: read_file(log.write(home)).chat


def typed(chat):
    assert len(chat.tips()) == 1
    return [block.text for block in chat.branch() if block.kind == "user"]


def kinds(chat):
    return [block.kind for block in chat.branch()]


def queue(log, operation, content=None):
    log.note("queue-operation", operation=operation, content=content, timestamp="2026-03-01T12:00Z")


def attach(log, text):
    return log.add("attachment", attachment={"type": "queued_command", "prompt": text})


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (f"{SAID}Keep the reeds\nand the sedge", ["Keep the reeds\nand the sedge"]),
        (f"{REFUSED} The user provided the following reason for the rejection:  No", ["No"]),
        (f"{SAID}No\n<system-reminder>Be brief.</system-reminder>", ["No"]),
        (f"{REFUSED} STOP what you are doing and wait.", []),
        (f'{SAID}The user wants to clarify these.\n- "Which?"\n  (No answer provided)', []),
        (f'{SAID}The user wants to clarify these.\n- "Which?"\n  Answer: Clay', ["Clay"]),
        (f"grep: notes.txt: {SAID}No", []),
    ],
)
def test_a_reason_for_refusing_follows_the_call(log, read, result, words):
    log.result(log.call("Bash", command="cut"), result, failed=True)
    log.reply("I will not.")
    assert typed(read()) == ["Start", *words]
    assert kinds(read()) == ["user", "tool", *["user"] * len(words), "reply"]


def test_output_that_only_quotes_a_refusal_is_not_the_persons(log, read):
    log.result(log.call("Bash", command="cat old.log"), f"{SAID}No")
    assert typed(read()) == ["Start"]


def test_one_refusal_of_parallel_calls_counts_once_but_a_later_one_again(log, read):
    for call in [log.call("Bash", "m", command=name) for name in "ab"]:
        log.result(call, f"{SAID}No", failed=True)
    log.result(log.call("Bash", command="c"), f"{SAID}No", failed=True)
    assert typed(read()) == ["Start", "No", "No"]


@pytest.mark.parametrize("with_details", [True, False])
def test_answers_follow_the_question(log, read, with_details):
    result = (
        'User has answered your questions: "Liner?"="Old "blue" one", "Depth?"="Two feet".'
        " You can now continue with the user's answers in mind."
    )
    details = {"answers": {"Liner?": 'Old "blue" one', "Depth?": "Two feet"}}
    call = log.call("AskUserQuestion", questions=[])
    log.result(call, result, toolUseResult=details if with_details else None)
    assert typed(read()) == ["Start", 'Old "blue" one\nTwo feet']


def test_several_choices_and_a_note_on_an_answer(log, read):
    details = {"answers": {"Q": ["Carp", "Tench"]}, "annotations": {"Q": {"notes": "Small ones"}}}
    log.result(log.call("AskUserQuestion", questions=[]), "Answered.", toolUseResult=details)
    assert typed(read()) == ["Start", "Carp, Tench\nSmall ones"]


@pytest.mark.parametrize("note_first", [True, False])
def test_a_note_on_one_of_two_approvals_is_no_branch(log, read, note_first):
    noted, other = (log.call("Edit", "m", file_path=name) for name in "ab")
    last = None if note_first else log.result(other, "Updated.")
    log.result(noted, "Updated.")
    log.records[-1]["message"]["content"].append({"type": "text", "text": "Add the bird"})
    log.reply("I will.", parent=last or log.result(other, "Updated."))
    assert typed(read()) == ["Start", "Add the bird"]
    assert kinds(read()) == ["user", "tool", "tool", "user", "reply"]


def test_a_queued_message_stands_where_the_model_got_it(log, read):
    call = log.call("Bash", command="measure")
    for operation in ("enqueue", "popAll"):
        queue(log, operation, "A draft")
    for text in ("<task-notification>Done</task-notification>", "In feet", "In feet"):
        queue(log, "enqueue", text)
    for _ in range(3):
        queue(log, "remove")
    log.result(call, "183")
    log.reply("Six.")
    queue(log, "enqueue", "Now the width")
    queue(log, "dequeue")
    log.turn("Now the width")
    assert typed(read()) == ["Start", "In feet", "In feet", "Now the width"]
    assert kinds(read()) == ["user", "tool", "user", "user", "reply", "user", "reply"]


@pytest.mark.parametrize("attachment_first", [True, False])
def test_a_queued_message_with_an_attachment_has_the_attachments_address(
    log, read, attachment_first
):
    log.result(log.call("Bash", command="measure"), "183")
    queue(log, "enqueue", "In feet")
    attached = attach(log, "In feet") if attachment_first else None
    queue(log, "remove")
    attached = attached or attach(log, "In feet")
    log.reply("Six.")
    assert typed(read()) == ["Start", "In feet"]
    assert read().block(address(attached)).text == "In feet"


def test_a_queued_message_at_the_end_of_a_log_keeps_its_address(log, read):
    log.result(log.call("Bash", command="measure"), "183")
    queue(log, "enqueue", "In feet")
    queue(log, "remove")
    last = read().branch()[-1]
    log.reply("Six.")
    assert read().block(last.address).text == last.text == "In feet"


def test_a_queued_messages_address_does_not_depend_on_how_its_time_is_written(log, read):
    queue(log, "enqueue", "In feet")
    queue(log, "remove")
    log.reply("Six.")
    before = read().branch()[1].address
    log.records[1]["timestamp"] = "2026-03-01T13:00:00+01:00"
    assert read().branch()[1].address == before


def test_a_message_left_in_the_queue_does_not_take_a_later_ones_place(log, read):
    queue(log, "enqueue", "Never sent")
    log.user("After a restart")
    queue(log, "enqueue", "Sent")
    queue(log, "remove")
    log.reply("Done.")
    assert typed(read()) == ["Start", "After a restart", "Sent"]


@pytest.mark.parametrize(
    "text",
    [
        "Operation stopped by hook: another session is active",
        "Stop hook feedback:\nThe tests fail",
        "<agent-notification>Done</agent-notification>",
        "Unknown skill: tidy",
    ],
)
def test_the_programs_messages_are_context_at_the_same_address(log, read, text):
    uuid = log.user(text)
    assert said([read().block(address(uuid))]) == [("context", text)]


def test_a_resume_makes_no_branch_and_its_synthetic_message_is_not_a_reply(log, read):
    result = log.result(log.call("Bash", command="count"), "9")
    log.reply("Nine.")
    log.reply("No response requested.", model="<synthetic>", parent=result)
    caveat = log.user("<local-command-caveat>Local.</local-command-caveat>", isMeta=True)
    log.user("<command-name>/exit</command-name>")
    log.reply("No response requested.", model="<synthetic>", parent=caveat)
    log.turn("And toads?", "None.")
    assert typed(read()) == ["Start", "/exit", "And toads?"]
    assert [b.text for b in read().branch() if b.kind == "reply"] == ["Nine.", "None."]


def test_a_resume_of_an_abandoned_branch_stays_on_it(log, read):
    fork = log.reply("One.")
    abandoned = log.turn("Left", "Gone left.")
    log.turn("Right", parent=fork)
    log.reply("No response requested.", model="<synthetic>", parent=abandoned)
    assert [b.text for b in read().branch() if b.kind == "user"] == ["Start", "Left"]


@pytest.mark.parametrize("after_hook", [True, False])
def test_a_plan_handed_to_a_cleared_context_is_no_branch(log, read, after_hook):
    log.call("ExitPlanMode", plan="Four posts.")
    log.turn(PLAN, parent=log.add("progress", parent=None) if after_hook else None)
    assert typed(read()) == ["Start", PLAN]


def test_editing_a_handed_over_plan_is_a_branch_after_the_planning(log, read):
    log.call("ExitPlanMode", plan="Four posts.")
    hook = log.add("progress", parent=None)
    log.turn(PLAN)
    log.turn(f"{PLAN} Of oak.", parent=hook)
    assert len(read().tips()) == 2
    assert kinds(read()) == ["user", "tool", "user", "reply"]


def test_an_advisors_tokens_count_once_under_its_own_model(log, home, run):
    steps = [
        {"type": "message", "input_tokens": 20, "output_tokens": 50},
        {"type": "advisor_message", "model": "big", "input_tokens": 5000, "output_tokens": 700},
    ]
    usage = {"input_tokens": 20, "output_tokens": 50, "iterations": steps}
    for text in ("Asking.", "Take the small one."):
        log.reply(text, id="m", model="small", usage=usage)
    log.turn("Thanks")
    log.write(home)
    (chat,) = run("list", "--json").json
    assert (chat["input_tokens"], chat["output_tokens"], chat["branches"]) == (5020, 750, 1)
    assert "big" in run("stats").out


@pytest.mark.parametrize("inside", [".claude/worktrees/otter", ".worktrees/ann/otter"])
def test_a_worktree_belongs_to_its_repository_and_keeps_its_own_name_too(log, home, run, inside):
    log.records[0]["cwd"] = f"/srv/pond/{inside}"
    log.write(home)
    (chat,) = run("list", "--json").json
    assert (chat["project"], chat["name"]) == ("pond", "pond/aaaaaaaa")
    for name in ("otter/aaaaaaaa", "series:otter/*", "series:pond/*"):
        assert "Start" in run("read", name).out
