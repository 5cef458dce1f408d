import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldterm.chatlog.model import Block
from fieldterm.lenses.evidence import Evidence

SOURCE = """Ran draw_kite(span=142) in /home/ada/kites/src/data.py, v3.11.2.
It said "the spar
   won't **hold** in wind" after 1,250 tries, 85ms each, at 0.50 m, on 2031-04-07.
Three ribbons; commit 9f77e1; \x1b[31mno\x1b[0m luck. See https://example.org/a?b=1."""


def ungrounded(text, source=SOURCE):
    return Evidence([Block("reply", source)]).ungrounded(text)


@pytest.mark.parametrize(
    "text",
    [
        "It called `draw_kite()` with `span=142`, or `draw_kite(...)`.",
        "“The spar won’t hold in wind,” it said, and “the spar … in wind”.",
        '"no luck"',
        "> the spar won't hold",
        "After 1250 tries (1,250!) of 85 ms at 0.5 m, on April 7, 2031, with 3 ribbons.",
        "Version 3.11.2, or 3.11, at 9f77e1.",
        "See src/data.py, ./data.py, ~/kites and https://example.org/a?b=1.",
        "16. A numbered step\n17) and/or another, e.g. read/write/run, as t-9.b4..t-9.b6 shows.",
        "A utf8 file; it's the kids' kite, isn't it?",
        "```python\ndraw_kite(span=142)\n```",
    ],
)
def test_faithful_prose_has_no_ungrounded_details(text):
    assert ungrounded(text) == []


@pytest.mark.parametrize(
    ("text", "detail"),
    [
        ("A span of 42.", "42"),
        ("A span of 14.", "14"),
        ("250 tries", "250"),
        ("50 m", "50"),
        ("77 of them", "77"),
        ("It took 86ms.", "86"),
        ("Version 3.12", "3.12"),
        ("In a.py.", "a.py"),
        ("In /etc/kites/conf.", "/etc/kites/conf"),
        ("In lib/data.py", "lib/data.py"),
        ("It ran `draw_kites`.", "draw_kites"),
        ("It ran `span=14`.", "span=14"),
        ('It said "the spar will hold".', "the spar will hold"),
        ("It said ‘it won’t fly’.", "it won’t fly"),
        ("```\ndraw_kite(span=142)\nland()\n```", "land()"),
        ("[docs](https://example.org/z)", "https://example.org/z"),
    ],
)
def test_an_invented_detail_is_reported(text, detail):
    assert ungrounded(text) == [detail]


def test_accents_match_however_they_are_encoded():
    assert ungrounded('"cafe\u0301 kite"', source="A caf\u00e9 kite") == []


@given(st.lists(st.sampled_from([*'`"“”‘’>/.,-_*~ \n019af', "```", "a.py", "…"])).map("".join))
def test_a_text_is_grounded_in_itself(text):
    assert ungrounded(text, source=text) == []
