import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from fieldterm.chatlog.model import Block, Image
from fieldterm.chatlog.text import display_text, escape_controls, iso_time, one_line
from fieldterm.chatlog.tool_text import add_result, call_block
from fieldterm.chatlog.views import local_time, outline, read
from tests.support import make_chat


def find_no_chat(chat_id):
    return None


def call(output):
    block = call_block("Bash", "computing", {"command": "make"})
    add_result(block, output)
    return block


def test_rounds_fold_until_asked_for():
    chat = make_chat(("a", None, ("user", "Build"), call("first output"), call("second output")))
    assert read(chat, find_no_chat).text.endswith("Build\n\n[a.b1..a.b2] 2 tool calls")
    assert "second output" in read(chat, find_no_chat, full=True).text


def test_long_output_is_clipped_unless_it_is_read_alone():
    chat = make_chat(("a", None, ("reply", "x" * 900 + "said"), call("y" * 900 + "printed")))
    text = read(chat, find_no_chat).text
    assert "said" in text and "printed" not in text and "more characters)" in text
    assert read(chat, find_no_chat, "a.b1").text.endswith("printed\n(exit status 0)")


def test_an_abandoned_branch_is_labelled():
    chat = make_chat(
        ("q", None, ("user", "Ask")), ("a", "q", ("reply", "One")), ("b", "q", ("reply", "Two"))
    )
    assert "abandoned" in read(chat, find_no_chat, "a.b0").text
    assert "abandoned" not in read(chat, find_no_chat).text
    assert outline(chat, find_no_chat).endswith("Abandoned branch, after q.b0:\n[a.b0] reply: One")


def test_pictures_and_sub_agents_are_named():
    started = call("done")
    started.tool.child = "child"
    chat = make_chat(("a", None, Block("user", images=(Image(caption="a buoy"),)), started))
    child = make_chat(name="tides/helper").info
    assert "(image: a buoy)" in read(chat, find_no_chat).text
    assert "↳ [a.b1] sub-agent tides/helper" in outline(chat, {"child": child}.get)
    assert "(its log was not found)" in outline(chat, find_no_chat)


def test_colour_codes_are_removed_from_output_and_escaped_in_messages():
    assert display_text(Block("tool", "\x1b[31mred\x1b[0m\x1b[2J")) == "red␛[2J"
    assert display_text(Block("user", "\x1b[31mred")) == "␛[31mred"


@given(
    st.text(st.characters(max_codepoint=0xA0) | st.characters(codec="utf-8")), st.integers(2, 40)
)
def test_no_control_character_is_left(text, limit):
    assert {c for c in escape_controls(text) if unicodedata.category(c) == "Cc"} <= {"\n", "\t"}
    line = one_line(text, limit)
    assert len(line) <= limit and len(line.splitlines()) <= 1


def test_unknown_and_impossible_times_are_blank():
    assert [(iso_time(t), local_time(t)) for t in (0, 1e18)] == [(None, "")] * 2
