import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldterm.chatlog.model import Block, Tool
from fieldterm.chatlog.tool_text import GIST_LENGTH, add_result, call_block, split_tool_text

TEXT = st.text(max_size=8) | st.sampled_from(["\n=> ", "a\nb: c", '"1"'])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)


@given(st.dictionaries(TEXT, VALUES, max_size=4), st.none() | TEXT)
def test_arguments_and_result_come_back(arguments, result):
    block = call_block("Tool", "other", arguments)
    if result is not None:
        add_result(block, result)
    assert split_tool_text(block) == (arguments, result or "")


def test_strings_are_written_as_they_are():
    assert call_block("Bash", "computing", 'echo "a\\b"').text == 'Bash\ninput: echo "a\\b"'


def test_a_bare_report_is_the_result():
    assert split_tool_text(Block("tool", "Ran it", Tool("run"))) == ({}, "Ran it")


@pytest.mark.parametrize(
    ("arguments", "gist"),
    [
        ({"description": "List", "command": "\nls\nmore"}, "ls"),
        ({"count": 3, "subject_line": "Hello"}, "Hello"),
        ({"count": 3}, ""),
        ({"url": "x" * 500}, "x" * (GIST_LENGTH - 1) + "…"),
    ],
)
def test_the_gist_is_one_short_line(arguments, gist):
    assert call_block("Tool", "other", arguments).tool.gist == gist
