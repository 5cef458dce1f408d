import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldterm.chatlog.markup import ROLES, MarkedBlock, split_markup

MODEL = '{"provider":"acme","requestedModel":"small"}'


def pieces(markup):
    return [(block.role, block.text) for block in split_markup(markup)]


def test_markers_cut_mid_line_and_inside_code():
    markup = "<<you>>\nsay `<<ai>>` and\n```\n<<queued>>\n```"
    assert pieces(markup) == [("you", "say `"), ("ai", "` and\n```"), ("queued", "```")]


def test_markers_are_case_sensitive():
    assert pieces("<<you>>a <<AI>> b") == [("you", "a <<AI>> b")]


def test_text_before_the_first_marker_and_empty_pieces_are_dropped():
    assert pieces("stray<<you>> \n<<ai>>\r\none\r\ntwo\r\n") == [("ai", "one\ntwo")]


def test_text_without_blocks_is_one_reply():
    assert pieces("  plain words\n") == [("ai", "plain words")]
    assert pieces("<<you>>\n") == [("ai", "<<you>>")]
    assert pieces(" \n") == []


def test_a_piece_with_only_headers_is_kept():
    assert split_markup("<<summary>>\n<<source:n.b0>>") == [MarkedBlock("summary", "", ("n.b0",))]


def test_headers_come_in_any_order_and_sources_add_up():
    markup = "<<ai>>\n<<source:a.b0, ,b.b1..c.b2 >>\n\n<<at:x.b0>>\n  <<source:d.b0>>\nText"
    assert split_markup(markup) == [MarkedBlock("ai", "Text", ("a.b0", "b.b1..c.b2", "d.b0"))]


@pytest.mark.parametrize("text", ["<<source:a.b0>> \nText", "Text\n<<source:a.b0>>"])
def test_a_header_that_is_late_or_has_a_tail_is_text(text):
    assert split_markup(f"<<ai>>\n{text}") == [MarkedBlock("ai", text)]


def test_the_model_that_answered_beats_the_one_asked_for():
    header = '<<model:{"provider":"acme","requestedModel":"small","responseModel":"small-2"}>>'
    assert split_markup(f"<<ai>>\n{header}\nHi") == [MarkedBlock("ai", "Hi", model="small-2")]


@pytest.mark.parametrize(
    ("role", "line"),
    [
        ("you", f"<<model:{MODEL}>>"),
        ("ai", "<<model:{oops}>>"),
        ("ai", '<<model:{"provider":"acme"}>>'),
        ("ai", '<<model:{"provider":"acme","requestedModel":["small"]}>>'),
        ("ai", '<<model:{"provider":"acme","requestedModel":"small","heat":"1"}>>'),
    ],
)
def test_a_misplaced_or_malformed_model_line_is_text(role, line):
    assert split_markup(f"<<{role}>>\n{line}\nHi") == [MarkedBlock(role, f"{line}\nHi")]


def test_a_model_name_holds_no_lone_surrogate():
    (block,) = split_markup('<<ai>>\n<<model:{"provider":"a","requestedModel":"m\\ud800"}>>\nHi')
    assert block.model == "m?"


def test_the_run_model_is_for_replies_without_sources():
    markup = f"<<run-model:{MODEL}>>\n<<you>>a<<ai>>b<<ai>><<source:n.b0>>\nc"
    assert [block.model for block in split_markup(markup)] == ["", "small", ""]


def test_the_run_model_counts_only_on_the_first_line():
    assert split_markup(f"\n<<run-model:{MODEL}>>\n<<ai>>b") == [MarkedBlock("ai", "b")]


@given(st.lists(st.tuples(st.sampled_from(ROLES), st.from_regex(r"\w[\w >\n]*\w", fullmatch=True))))
def test_what_is_joined_splits_back(blocks):
    assert pieces("".join(f"\n<<{role}>>\n{text}" for role, text in blocks)) == blocks
