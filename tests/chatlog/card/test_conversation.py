import pytest

from fieldterm.chatlog.card.build import make_card
from fieldterm.chatlog.card.corrections import pushes_back
from fieldterm.chatlog.card.gist import reply_gist
from tests.claude_logs import ClaudeLog, address
from tests.support import make_chat, read_file

REFUSED = "The user doesn't want to proceed with this tool use. The tool use was rejected."
INTERRUPTED = "[Request interrupted by user]"


@pytest.fixture
def log():
    log = ClaudeLog()
    log.user("Add a table of tides")
    return log


@pytest.fixture
def card_of(archive, tmp_path):
    return lambda log: make_card(archive, read_file(log.write(tmp_path)).chat)


def kinds_and_texts(items):
    return [(item.kind, item.text) for item in items]


def test_the_goal_skips_commands_and_greetings(card_of):
    log = ClaudeLog()
    log.user("<command-name>/model</command-name>")
    log.turn("hello!", "Hello.")
    request = log.user("Why is the tide late?")
    card = card_of(log)
    assert (card.goal, card.goal_address) == ("Why is the tide late?", address(request))


def test_the_goal_of_a_plan_is_its_heading_and_summary(card_of):
    log = ClaudeLog()
    plan = "# Plan: Time zones\n\n## Files\n- a.py\n\n## Summary\nGroup by local date. Then test."
    log.turn(f"Implement the following plan:\n\n{plan}")
    assert card_of(log).goal == "Time zones. Group by local date."


@pytest.mark.parametrize(
    ("reply", "gist"),
    [
        ("Perfect! All tests pass. I added the table.", "I added the table. All tests pass."),
        ("Done. Here's a summary:\n\nFiles renamed:\n- a\n- b", "Files renamed: a; b."),
        ("Unit tests pass.\n\nThe import still fails.", "The import still fails."),
        ("It is fixed. Want me to commit?", "It is fixed."),
        ("## Options\n- a\n\n## Recommendation\nUse the first.", "Use the first."),
        ("```\nprint(1)\n```", "print(1)"),
    ],
)
def test_a_gist_keeps_what_a_reply_says(reply, gist):
    assert reply_gist(reply) == gist


def test_thanks_and_leaving_are_not_the_ending(log, card_of):
    reply = log.reply("The table is in tides.py.")
    log.turn("Great, thanks!", "Any time.")
    log.user("<command-name>/exit</command-name>")
    card = card_of(log)
    assert (card.ending, card.ending_address) == ("The table is in tides.py.", address(reply))
    assert (card.outcome, card.open, card.corrections) == ("replied", [], [])


@pytest.mark.parametrize(
    ("finish", "outcome", "ending"),
    [
        (lambda log: log.user(INTERRUPTED), "interrupted", "Interrupted at Read (a.py)."),
        (lambda log: log.reply("Busy", isApiErrorMessage=True), "failed", "Failed: Busy"),
        (lambda log: None, "unfinished", "The log stops in mid-turn, at Read (a.py)."),
    ],
)
def test_a_turn_that_did_not_finish_leaves_its_request_open(log, card_of, finish, outcome, ending):
    log.reply("Let me look.")
    log.result(log.call("Read", file_path="a.py"), "pass")
    finish(log)
    card = card_of(log)
    assert (card.outcome, card.ending) == (outcome, ending)
    assert kinds_and_texts(card.open) == [("request", "Add a table of tides")]


def test_an_unanswered_yes_is_shown_with_its_question(log, card_of):
    log.reply("It is there. Shall I commit it?")
    log.user("yes")
    card = card_of(log)
    assert card.outcome == "unanswered"
    assert kinds_and_texts(card.open) == [("request", "Shall I commit it? → yes")]


def test_a_plan_at_the_end_is_neither_a_refusal_nor_a_result(log, card_of):
    log.result(log.call("ExitPlanMode", plan="# Plan: A table"), REFUSED, failed=True)
    log.user(INTERRUPTED)
    card = card_of(log)
    assert (card.outcome, card.ending) == ("planned", "Proposed a plan: A table")
    assert card.corrections == []


def test_each_kind_of_correction_is_found_and_follow_ups_are_not(log, card_of):
    call = log.call("Edit", file_path="a.py", old_string="a", new_string="b")
    log.result(call, f"{REFUSED} To tell you how to proceed, the user said:\nuse metres", True)
    log.result(log.call("Read", file_path="a.py"), "a")
    log.user("keep the header")
    log.reply("I will rewrite")
    log.user(INTERRUPTED)
    log.turn("only the last column")
    log.turn("Now add a test")
    log.turn("No, put it in tests/")
    log.result(log.call("Bash", command="make"), REFUSED, failed=True)
    log.user(INTERRUPTED)
    log.turn("sorry, continue")
    log.user("and add a grpah")
    log.user(INTERRUPTED)
    log.turn("and add a graph")
    assert kinds_and_texts(card_of(log).corrections) == [
        ("refusal", "use metres"),
        ("redirection", "keep the header"),
        ("interruption", "only the last column"),
        ("pushback", "No, put it in tests/"),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("that's wrong, noon is high water", True),
        ("ok but it has to run offline", True),
        ("I don’t like that name", True),
        ("it still fails", True),
        ("That doesn't work", True),
        ("no problem, add the docs too", False),
        ("now add an undo button", False),
        ("> this is wrong\nwhat does this message mean?", False),
        ("Notes go in the margin", False),
    ],
)
def test_pushing_back(text, expected):
    assert pushes_back(text) is expected


def test_what_is_open(log, card_of):
    todos = [
        {"content": "Write the table", "status": "completed"},
        {"content": "Draw the graph", "status": "pending"},
    ]
    log.result(log.call("TodoWrite", todos=todos), "ok")
    log.result(log.call("Bash", command="make test"), "Exit code 2\n1 failed", failed=True)
    log.reply("It is in. One test still fails.\n\n## Next steps\n1. Add a key\n\nShall I go on?")
    assert kinds_and_texts(card_of(log).open) == [
        ("question", "Shall I go on?"),
        ("command", "Failed with status 2: make test"),
        ("remaining", "One test still fails"),
        ("remaining", "Add a key"),
        ("todo", "Draw the graph"),
    ]


@pytest.mark.parametrize(("command", "failed"), [("make test", False), ("grep old a.py", True)])
def test_a_mended_failure_or_a_search_with_no_match_is_not_open(log, card_of, command, failed):
    log.result(log.call("Bash", command="make test"), "Exit code 1", failed=True)
    log.result(log.call("Bash", command=command), "Exit code 1" if failed else "ok", failed)
    log.reply("It works. Is there anything else?")
    assert card_of(log).open == []


def test_long_pauses_are_not_part_of_the_duration(log, card_of):
    log.reply("Done.", seconds=60)
    log.user("And a graph", seconds=86_400)
    log.reply("Done.", seconds=30)
    assert card_of(log).seconds == 90


def test_a_web_chat_and_an_empty_chat_have_cards(archive):
    chat = make_chat(
        ("u", None, ("user", "What is a neap tide?")), ("a", "u", ("reply", "A small one."))
    )
    card = make_card(archive, chat)
    assert (card.goal, card.ending) == ("What is a neap tide?", "A small one.")
    assert (card.files, card.open, card.cost, card.seconds) == ([], [], None, None)
    assert make_card(archive, make_chat(("u", None))).ending_address is None
