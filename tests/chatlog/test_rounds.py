import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldterm.chatlog.model import Block, Call, Tool
from fieldterm.chatlog.rounds import fold_rounds, format_duration, format_round

KINDS = {"u": "user", "r": "reply", "t": "tool", "k": "thinking", "s": "status", "f": "failure"}


def folded(letters):
    blocks = [Block(KINDS[letter]) for letter in letters]
    return [letters[start:stop] for start, stop in fold_rounds(blocks)]


def tool(family="computing", **fields):
    return Block("tool", tool=Tool("name", family, **fields))


@pytest.mark.parametrize("expected", ["u ttt r", "k tkt k r", "t r t", "s k f", "stf u"])
def test_which_blocks_fold_into_a_round(expected):
    assert folded(expected.replace(" ", "")) == expected.split()


@given(st.text("".join(KINDS), max_size=30))
def test_folding_keeps_every_block_and_hides_no_message(letters):
    spans = folded(letters)
    assert "".join(spans) == letters
    for span in spans:
        assert len(span) == 1 or ("t" in span and not {"u", "r"} & set(span))


def test_the_round_line():
    blocks = [tool("editing", ms=4000)] * 3 + [tool(failed=True), tool(), tool(), tool("reading")]
    assert format_round(blocks) == "7 tool calls · 12 s · 1 failed · 3 edits"


def test_a_program_counts_as_its_calls():
    program = tool(calls=(Call("a", "web"), Call("b", failed=True)))
    assert format_round([program, Block("failure")]) == "2 tool calls · 2 failed · 1 web lookup"


@pytest.mark.parametrize(
    ("ms", "text"),
    [
        (999, "<1 s"),
        (9_999, "9.9 s"),
        (59_999, "59 s"),
        (60_000, "1 min"),
        (3_660_000, "1 h 1 min"),
    ],
)
def test_durations_round_down(ms, text):
    assert format_duration(ms) == text
