import pytest

from fieldterm.lenses.checks import Ungrounded, check_lens
from tests.lenses.documents import lens
from tests.support import make_chat

CHAT = make_chat(
    ("a", None, ("user", "Fly 🪁"), ("reply", "Aloft.")),
    ("left", "a", ("user", "Higher")),
    ("right", "a", ("user", "Lower")),
)


def test_stats_count_utf16_units_and_each_cited_block_once():
    report = check_lens(CHAT, lens(("a.b0..left.b0", "🪁 up"), ("a.b1, a.b1", "Up.")))
    assert report.ok
    assert report.stats == {
        "blocks": "2",
        "citedBlocks": "3",
        "chatBlocks": "4",
        "lensChars": "8",
        "citedChars": "18",
        "compression": "2.3",
    }


def test_a_lens_with_no_text_has_no_compression():
    assert check_lens(CHAT, lens(("a.b0", ""))).stats["compression"] == "0.0"


@pytest.mark.parametrize(
    ("markup", "problem"),
    [
        (" \n", "no blocks"),
        ("<<summary>>\n", "no blocks"),
        ("Title\n" + lens(("a.b0", "x")), "must begin with"),
        ("<<progress>>\n<<source:a.b0>>\nx", "must begin with"),
        ("<<ai>>\nx", "block 0 has no sources"),
        (lens(("a.b0", "x\n<<at:a.b1>>  \ny")), "block 0 has <<at:a.b1>> in its text"),
        (lens(("a.b9", "x")), "a.b9"),
        (lens(("left.b0..right.b0", "x")), "one branch"),
        (lens(("a.b1..a.b0", "x")), "not before"),
        (lens(("a.b0 .. a.b1", "x")), "does not resolve"),
    ],
)
def test_each_problem_refuses(markup, problem):
    report = check_lens(CHAT, markup)
    assert not report.ok
    assert [problem in text for text in report.problems] == [True]


def test_every_problem_is_reported_once():
    report = check_lens(CHAT, "Hi\n<<you>>\nx\n" + lens(("no.b0, no.b0, a.b7", "y")))
    assert len(report.problems) == 4


def test_ungrounded_details_only_warn():
    report = check_lens(CHAT, lens(("a.b0", "Fine."), ("a.b1", "At 40 m.")))
    assert report.ok
    assert report.ungrounded == [Ungrounded(1, "40")]


def test_a_bom_and_crlf_change_nothing():
    markup = lens(("a.b0", "One\ntwo"))
    assert check_lens(CHAT, "\ufeff\n" + markup.replace("\n", "\r\n")) == check_lens(CHAT, markup)
