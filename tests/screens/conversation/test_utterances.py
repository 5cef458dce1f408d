"""What spoken words mean, and what is spoken for an approval."""

import pytest

from fieldterm.agent.types import Approval
from fieldterm.chatlog.sources.own.diffs import Diff
from fieldterm.screens.conversation.announcements import approval_request
from fieldterm.screens.conversation.utterances import (
    Answer,
    parse_answer,
    parse_command,
    parse_option,
)

ASKED = Approval("a", "Let bash run code?", "command: git status")


@pytest.mark.parametrize(
    "text",
    [
        *("", "...", "Okay.", "Sure.", "Thank you.", "you", "1", "One.", "a", "y", "chat"),
        *(
            "Yes?",
            "Go ahead.",
            "Yes, but not that file.",
            "Yes. No.",
            "Yesterday.",
            "I said yes to him.",
        ),
        *("No problem, go ahead.", "Not now", "Yes, always in this folder.", "No, and undo."),
    ],
)
def test_unclear_words_and_answers_that_are_not_on_offer_decide_nothing(text):
    assert parse_answer(text, ASKED) is None


def test_clear_answers():
    assert parse_answer(" Yes, please! ", ASKED) == Answer("once")
    assert parse_answer("Yes, always in this chat.", ASKED) == Answer("chat")
    assert parse_answer("Don’t.", ASKED) == Answer("no")
    assert parse_answer("No, because it is slow.", ASKED) == ("no", "No, because it is slow.")
    once_only = Approval("a", "Run?", "", is_once_only=True)
    assert parse_answer("Yes, always in this chat.", once_only) is None


def test_a_command_is_the_whole_utterance():
    assert [parse_command(text) for text in ("Stop!", "Please undo that.")] == ["stop", "undo"]
    assert not any(map(parse_command, ["Stop the server.", "Don't stop.", "Undo that rename."]))


def test_options_are_named_by_words_or_place():
    options = ["Two", "Keep both", "?"]
    said = ["Keep both.", "2.", "Option two.", "The second one.", "Two.", "Four.", "Both", "!"]
    assert [parse_option(text, options) for text in said] == [2, 2, 2, 2, 1, None, None, None]


def test_a_request_admits_what_it_leaves_out():
    assert approval_request(ASKED) == "Let bash run code? command git status. Yes or no?"
    long = Approval("a", "Run?", "command: " + "echo `a` <b>; " * 9)
    assert "echo a b echo a, and more that is on the screen" in approval_request(long)
    assert "its 20 lines" in approval_request(Approval("a", "Run?", "x = 1\n" * 20))
    edit = Approval("a", "Edit?", "", [Diff("src/tide.py")])
    assert approval_request(edit) == "Edit? It has edits to tide py. Yes or no?"
